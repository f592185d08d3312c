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

// Runs a program, blocks until it ends, and returns its parsed standard output. Throws Error if the program fails. On a
// stop request, it kills the program and the program's children, and then throws Error.
Value execute(const std::vector<std::string>& command, const std::optional<std::string>& input, OutputParse parse,
              const std::stop_token& stop);

}  // namespace cellflow::detail
