#pragma once

#include "runtime/workflow/spec.hpp"

namespace cellflow::detail {

// Finds out which inputs, which keys of `record` and which built-in names the expressions use, and notes that in
// `spec`.
void note_used_names(WorkflowSpec& spec);

}  // namespace cellflow::detail
