#pragma once

#include <cstdint>
#include <memory>

#include "runtime/executor/task.hpp"

namespace cellflow::detail {

class BlockRun;

// Executes a node that is more than one call of a function. It belongs to the BlockRun that holds the node, and is
// reused for each execution, so a node inside a loop allocates once and not in every iteration.
class NodeTask : public Task {
 public:
  // Returns null if the node has ended already. Otherwise it returns the task to run, and `parent` is resumed once the
  // node's outputs are published.
  virtual Task* start(TaskRunner& runner, Task& parent) noexcept = 0;
};

std::unique_ptr<NodeTask> make_pause(BlockRun& outer, std::uint32_t node);

// `node` holds other nodes, or is a reduce or a pause, or has a policy.
std::unique_ptr<NodeTask> make_node_task(BlockRun& outer, std::uint32_t node);

}  // namespace cellflow::detail
