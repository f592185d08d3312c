#pragma once

#include <memory>

#include "runtime/graph/graph_builder.hpp"
#include "runtime/graph/plan_data.hpp"

namespace cellflow::detail {

// Takes time linear in the nodes and edges, apart from sorting. Throws GraphError for a cycle or a clash of names.
std::shared_ptr<const PlanData> compile(const GraphBuilder::Declarations& graph);

}  // namespace cellflow::detail
