#pragma once

#include <cellflow/value.hpp>
#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

namespace cellflow::detail {

// How the standard output of a program becomes a Value.
enum class OutputParse : std::uint8_t { text, lines, json };

// Runs a program to its end, and gives its standard output. It blocks. Throws Error if the program fails; and on a
// stop, once the program and its children have been killed.
Value execute(const std::vector<std::string>& command, const std::optional<std::string>& input, OutputParse parse,
              const std::stop_token& stop);

}  // namespace cellflow::detail
