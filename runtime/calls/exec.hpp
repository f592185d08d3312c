#pragma once

#include <cellflow/value.hpp>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "runtime/workflow/spec.hpp"

namespace cellflow::detail {

// Runs a program to its end, and gives its standard output. It blocks. Throws Error if the program fails; and on a
// stop, once the program and its children have been killed.
Value execute(const std::vector<std::string>& command, const std::optional<std::string>& input, NodeSpec::Parse parse,
              const std::stop_token& stop);

}  // namespace cellflow::detail
