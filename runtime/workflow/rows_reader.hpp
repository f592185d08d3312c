// Reads what a workflow writes: its main output, and its results. Mistakes are thrown as WorkflowError.
#pragma once

#include <string>
#include <vector>

#include "runtime/workflow/spec.hpp"
#include "runtime/workflow/spec_reading.hpp"

namespace cellflow::detail {

// If the file has no "outputs", each of the `nodes` is one, and so is each item of "each".
RowsSpec read_main_rows(const Section& top, const std::vector<NodeSpec>& nodes);

// Adds the results, and their traits, to `spec`.
void read_results(const Yaml::Pointer& yaml, WorkflowSpec& spec);

// Spells the outputs for WorkflowSpec::traits.
std::string canonical_outputs(const RowsSpec& rows);

}  // namespace cellflow::detail
