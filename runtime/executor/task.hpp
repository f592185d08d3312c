#pragma once

#include "runtime/threads/linked_queue.hpp"

namespace cellflow::detail {

class TaskRunner;

// A piece of work that can be continued on any thread. A task never waits, and never calls the task that follows it.
// It returns that task, and the TaskRunner's loop calls it. So the stack stays flat, however long the chain of tasks.
// TaskRunner::enter_nested() allows a bounded exception, for the tasks inside a task.
class Task : public QueueLinks<Task> {
 public:
  Task() = default;
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  virtual ~Task() = default;

  // Returns the task that this thread should run next. Null means that there is none, because another thread or a
  // later event will continue the work.
  virtual Task* resume(TaskRunner& runner) noexcept = 0;
};

}  // namespace cellflow::detail
