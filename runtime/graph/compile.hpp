#pragma once

#include <memory>

#include "runtime/graph/graph_builder.hpp"
#include "runtime/graph/plan_data.hpp"

namespace cellflow::detail {

// Turns a graph's declarations into a plan. Apart from sorting, the time is linear in the number of nodes and edges.
// Throws GraphError if nodes form a cycle, if two variables of a node have the same name, or if a take or a call does
// not fit.
std::shared_ptr<const PlanData> compile(const GraphBuilder::Declarations& graph);

}  // namespace cellflow::detail
