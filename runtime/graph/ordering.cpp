#include "runtime/graph/ordering.hpp"

#include <algorithm>
#include <functional>
#include <queue>

namespace cellflow::detail {
namespace {

using Nodes = std::vector<std::uint32_t>;

std::uint32_t size_of(const Nodes& nodes) noexcept { return static_cast<std::uint32_t>(nodes.size()); }

// Returns an order that is as close to declaration order as the edges allow. `waiting` counts each node's predecessors
// that are not yet in the order. Nodes on or after a cycle are left out, and their counts stay above zero.
Nodes topological_order(const std::vector<Nodes>& successors, Nodes& waiting) {
  std::priority_queue<std::uint32_t, Nodes, std::greater<>> ready;
  for (std::uint32_t node = 0; node < waiting.size(); ++node) {
    if (waiting[node] == 0) ready.push(node);
  }
  Nodes order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const std::uint32_t next : successors[order.back()]) {
      --waiting[next];
      if (waiting[next] == 0) ready.push(next);
    }
  }
  return order;
}

// Every waiting node has a waiting predecessor, so a walk backwards from any of them must reach some node twice.
Nodes find_cycle(const Predecessors& predecessors, const Nodes& waiting) {
  std::uint32_t node = 0;
  while (waiting[node] == 0) ++node;
  Nodes walked;
  std::vector<bool> seen(waiting.size());
  while (!seen[node]) {
    seen[node] = true;
    walked.push_back(node);
    node = *std::ranges::find_if(predecessors[node], [&](std::uint32_t before) { return waiting[before] != 0; });
  }
  walked.erase(walked.begin(), std::ranges::find(walked, node));
  std::ranges::reverse(walked);
  std::ranges::rotate(walked, std::ranges::min_element(walked));
  return walked;
}

// Returns whether each node is a predecessor of the next, so that no two nodes can run at once.
bool is_one_path(const Nodes& order, const Predecessors& predecessors) {
  const auto unrelated = [&](std::uint32_t first, std::uint32_t second) {
    return std::ranges::find(predecessors[second], first) == predecessors[second].end();
  };
  return std::ranges::adjacent_find(order, unrelated) == order.end();
}

Ordering into_strands(const Nodes& order, const Predecessors& predecessors, const std::vector<Nodes>& successors) {
  const auto continues_strand = [&](std::uint32_t node) {
    return predecessors[node].size() == 1 && successors[predecessors[node][0]].size() == 1;
  };
  Ordering result;
  Nodes strand_of(order.size());
  for (const std::uint32_t head : order) {
    if (continues_strand(head)) continue;
    strand_of[head] = static_cast<std::uint32_t>(result.strands.size());
    Strand strand{.first_step = size_of(result.order), .predecessors = size_of(predecessors[head])};
    std::uint32_t tail = head;
    result.order.push_back(tail);
    while (successors[tail].size() == 1 && continues_strand(successors[tail][0])) {
      tail = successors[tail][0];
      result.order.push_back(tail);
    }
    strand.end_step = size_of(result.order);
    strand.first_successor = size_of(result.successors);
    result.successors.insert(result.successors.end(), successors[tail].begin(), successors[tail].end());
    strand.end_successor = size_of(result.successors);
    result.strands.push_back(strand);
  }
  for (std::uint32_t& successor : result.successors) successor = strand_of[successor];
  return result;
}

}  // namespace

Ordering order_nodes(const Predecessors& predecessors, bool in_strands) {
  std::vector<Nodes> successors(predecessors.size());
  Nodes waiting;
  for (std::uint32_t node = 0; node < predecessors.size(); ++node) {
    waiting.push_back(size_of(predecessors[node]));
    for (const std::uint32_t before : predecessors[node]) successors[before].push_back(node);
  }
  Ordering result;
  result.order = topological_order(successors, waiting);
  if (result.order.size() < predecessors.size()) {
    result.cycle = find_cycle(predecessors, waiting);
  } else if (in_strands && !is_one_path(result.order, predecessors)) {
    result = into_strands(result.order, predecessors, successors);
  }
  return result;
}

}  // namespace cellflow::detail
