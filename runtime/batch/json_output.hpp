#pragma once

#include <memory>

#include "runtime/workflow/lowering.hpp"

namespace cellflow::detail {

// Makes a Function that evaluates `outputs`, and publishes them as the text of one JSON object, without a line feed.
std::unique_ptr<const Function> json_line_of(NamedTerms outputs);

}  // namespace cellflow::detail
