#pragma once

#include <cstdint>

#include "runtime/graph/graph_builder.hpp"
#include "runtime/graph/plan_data.hpp"

namespace cellflow::detail {

// Joins each call to the inputs and outputs of its plan, and appends a copy of that plan's nodes, so that a run has one
// plan with one trace and one log. `plan` must be complete otherwise. `costs` is the number of its Costs, and grows.
// Throws GraphError if a call does not fit.
void link_calls(const GraphBuilder::Declarations& graph, PlanData& plan, std::uint32_t& costs);

}  // namespace cellflow::detail
