#pragma once

namespace cellflow::detail {

class TaskRunner;

// A part of a run that can be continued on any thread. No task waits, and none calls the next: it returns it, and
// the TaskRunner's loop calls that. So the stack stays flat, however deep the graph and however long the loop.
class Task {
 public:
  Task() = default;
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  virtual ~Task() = default;

  // Returns what this thread should do next; or null, if whoever finishes last will carry on. A failure goes into a
  // slot, never up the stack.
  virtual Task* resume(TaskRunner& worker) noexcept = 0;

 private:
  friend class ReadyQueue;
  friend class TaskRunner;

  // Links, while the task waits in a list.
  Task* older_ = nullptr;
  Task* newer_ = nullptr;
};

// The execution of a node that is more than one call. It belongs to the BlockRun that holds the node, and is reused
// for each of its executions, so a node inside a loop allocates once and not every iteration.
class NodeTask : public Task {
 public:
  // Returns the task to run. `parent` is resumed once the node's outputs are published.
  virtual Task* start(TaskRunner& worker, Task& parent) noexcept = 0;
};

}  // namespace cellflow::detail
