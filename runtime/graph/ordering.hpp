// Orders the nodes of one block. The nodes are numbered from 0, in declaration order.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/graph/plan_data.hpp"

namespace cellflow::detail {

// Lists the predecessors of each node, without duplicates.
using Predecessors = std::vector<std::vector<std::uint32_t>>;

struct Ordering {
  // Every node comes after its predecessors, and the nodes of a strand are next to each other.
  std::vector<std::uint32_t> order;

  // Each strand is a range of positions in `order`. There are no strands if no two nodes can run at once.
  std::vector<Strand> strands;
  std::vector<std::uint32_t> successors;  // indices of strands; each strand refers to a range of this vector

  // The nodes of a cycle, each a predecessor of the next. If there is a cycle, the other members must not be used.
  std::vector<std::uint32_t> cycle;
};

// Sorts the nodes topologically. With `in_strands`, it also groups them into strands.
Ordering order_nodes(const Predecessors& predecessors, bool in_strands = true);

}  // namespace cellflow::detail
