#pragma once

#include "runtime/workflow/lowering.hpp"

namespace cellflow::detail {

// A Function that gives these outputs as one JSON object, without a line feed.
std::unique_ptr<const Function> json_line_of(NamedTerms outputs);

}  // namespace cellflow::detail
