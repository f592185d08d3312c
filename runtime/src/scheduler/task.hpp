#pragma once

namespace cellflow::detail {

class Worker;

// A part of a run that can be continued on any thread. No task waits, and none calls the next: it returns it, and
// the Worker's loop calls that. So the stack stays flat, however deep the graph and however long the loop.
class Task {
 public:
  Task() = default;
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  virtual ~Task() = default;

  // Returns what this thread should do next; or null, if whoever finishes last will carry on. A failure goes into a
  // slot, never up the stack.
  virtual Task* resume(Worker& worker) noexcept = 0;

 private:
  friend class Inbox;
  friend class Worker;

  // Links, while the task waits in a list.
  Task* older_ = nullptr;
  Task* newer_ = nullptr;
};

}  // namespace cellflow::detail
