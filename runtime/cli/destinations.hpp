#pragma once

#include <vector>

#include "runtime/cli/commands.hpp"

namespace cellflow::detail {

// Returns where the flags send the main output and the results, in the workflow's order. Without --output, the main
// output goes to standard output, unless a result does or it has no columns beside the results. Throws Error.
std::vector<Destination> destinations_of(const RunFlags& flags, const WorkflowSpec& spec);

}  // namespace cellflow::detail
