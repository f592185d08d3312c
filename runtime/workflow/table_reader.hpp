#pragma once

#include "runtime/workflow/spec.hpp"
#include "runtime/workflow/yaml_tree.hpp"

namespace cellflow::detail {

// Reads a workflow's "tables" and their files, and adds them and their traits to `spec`. Throws WorkflowError.
void read_tables(const Yaml::Pointer& yaml, const TableFiles& table_files, WorkflowSpec& spec);

}  // namespace cellflow::detail
