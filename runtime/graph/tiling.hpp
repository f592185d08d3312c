#pragma once

#include <cstddef>

#include "runtime/graph/plan_data.hpp"

namespace cellflow::detail {

// A row of a tile runs by itself if a loop inside it has more iterations than this. The loop can then use all threads.
inline constexpr std::size_t longest_loop_in_tile = 128;

// A tile runs a subgraph as a branch of one arm.
inline bool is_branch(const PlanNode& node) noexcept {
  return node.kind == NodeKind::branch || node.kind == NodeKind::subgraph;
}

// Decides which loops can run in tiles. It sets Compound::tile_form, PlanNode::runs_in_tile and PlanData::tile_rows.
//
// The body of a workflow's loop is pure as far as a tile runs it, so any row can leave the tile and run again by
// itself. That is how it fails, or reaches a node that waits. A C++ function must not run twice, so a C++ loop runs in
// tiles only if no row can have to leave one after it has started.
void plan_tiles(PlanData& plan);

}  // namespace cellflow::detail
