#pragma once

#include "runtime/graph/graph_builder.hpp"
#include "runtime/graph/plan_data.hpp"

namespace cellflow::detail {

// Checks that each value which is taken has no reader that could still need it, and throws GraphError if one has. It
// then sets PlanNode::taken, Block::hands_over, ListSource::moves_items, and `taken` in the schema.
void plan_takes(const GraphBuilder::Declarations& graph, PlanData& plan);

}  // namespace cellflow::detail
