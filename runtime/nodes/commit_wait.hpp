#pragma once

#include "runtime/executor/task_group.hpp"
#include "runtime/nodes/active_run.hpp"
#include "runtime/threads/stop_state.hpp"
#include "trace/store/checkpoint_store.hpp"

namespace cellflow::detail {

// Returns a task that goes on to `next` once all that was written to the store is committed, and holds no thread
// meanwhile. If the store has failed instead, the task cancels `stop` first.
Task* after_commit(CheckpointStore& store, TaskGroup& tasks, StopState& stop, Task& next) noexcept;

// Returns what must follow a node's checkpoint: `next`, or first a wait for the commit if the Runtime asks for that.
inline Task* after_checkpoint(const ActiveRun& run, Task& next) noexcept {
  if (run.commits_before_successors == nullptr) return &next;
  return after_commit(*run.commits_before_successors, run.tasks, run.stop, next);
}

}  // namespace cellflow::detail
