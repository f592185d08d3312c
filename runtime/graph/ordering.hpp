// Orders the nodes of one block. Nodes are 0 to n-1, in declaration order.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/graph/plan_data.hpp"

namespace cellflow::detail {

// For each node, its distinct predecessors.
using Predecessors = std::vector<std::vector<std::uint32_t>>;

struct Ordering {
  std::vector<std::uint32_t> order;  // every node after its predecessors, and each strand's nodes together
  std::vector<Strand> strands;       // over positions in `order`; empty if no two nodes can overlap
  std::vector<std::uint32_t> successors;
  std::vector<std::uint32_t> cycle;  // if there is one, nothing else is set; each node is before the next
};

Ordering order_nodes(const Predecessors& predecessors, bool in_strands = true);

}  // namespace cellflow::detail
