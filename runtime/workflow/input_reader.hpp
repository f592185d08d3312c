#pragma once

#include "runtime/records/record_layout.hpp"
#include "runtime/workflow/spec_parts.hpp"

namespace cellflow::detail {

// Reads an input of the workflow or a column of a table. It is declared by its type alone, or by a map with the type
// and more. Throws WorkflowError.
InputField read_input(const Name& name, const Yaml::Pointer& yaml);

}  // namespace cellflow::detail
