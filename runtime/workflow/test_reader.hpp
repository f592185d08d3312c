#pragma once

#include <vector>

#include "runtime/workflow/data_spec.hpp"
#include "runtime/workflow/yaml_tree.hpp"

namespace cellflow::detail {

// Reads a workflow's "tests". Throws WorkflowError.
std::vector<TestSpec> read_tests(const Yaml::Pointer& yaml);

}  // namespace cellflow::detail
