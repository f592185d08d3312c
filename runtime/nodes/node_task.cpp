// Chooses the task that executes each kind of node.
#include "runtime/nodes/node_task.hpp"

#include "runtime/nodes/attempt_task.hpp"
#include "runtime/nodes/compound_task.hpp"

namespace cellflow::detail {

std::unique_ptr<CompoundTask> make_compound_task(BlockRun& outer, std::uint32_t node) {
  switch (outer.run().plan.nodes[node].kind) {
    case NodeKind::race: return make_race(outer, node);
    case NodeKind::in_order: return make_stage(outer, node);
    case NodeKind::call: return make_call(outer, node);
    case NodeKind::map: return make_map(outer, node);
    case NodeKind::reduce: return make_reduce(outer, node);
    case NodeKind::stream:
      return outer.run().plan.nodes[node].compound->ends != nullptr ? make_stream(outer, node)
                                                                    : make_chunk_stream(outer, node);
    case NodeKind::for_each:
    case NodeKind::while_loop: return make_sequential_loop(outer, node);
    default: return make_branch(outer, node);  // also for a subgraph
  }
}

std::unique_ptr<NodeTask> make_node_task(BlockRun& outer, std::uint32_t node) {
  const PlanNode& planned = outer.run().plan.nodes[node];
  if (planned.kind == NodeKind::pause) return make_pause(outer, node);
  if (!planned.policy) return make_compound_task(outer, node);
  return planned.compound ? make_compound_attempts(outer, node) : make_function_attempts(outer, node);
}

}  // namespace cellflow::detail
