// Reads the nodes of a workflow file.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "runtime/workflow/spec.hpp"

namespace cellflow::detail {

// Reads the file at `path`, which a `workflow` node names at the location `from`.
using LoadIncluded = std::function<std::shared_ptr<const WorkflowSpec>(const std::string& path, const Where& from)>;

// Reads the value of a file's "nodes" key, with all the nodes inside those. It adds what the nodes contribute to the
// `traits`, `limits`, `all_nodes` and `files` of `workflow`. Throws WorkflowError.
std::vector<NodeSpec> read_top_nodes(const Yaml::Pointer& yaml, WorkflowSpec& workflow, const LoadIncluded& load);

// Returns the keys of each kind of node. The first of each is the name of the kind.
std::vector<std::vector<NodeKey>> keys_of_all_kinds();

}  // namespace cellflow::detail
