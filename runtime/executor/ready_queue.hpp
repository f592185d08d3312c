#pragma once

#include <condition_variable>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>

#include "runtime/executor/dispatcher.hpp"
#include "runtime/executor/task.hpp"
#include "runtime/threads/thread_scope.hpp"

namespace cellflow::detail {

class TaskGroup;

// The tasks of one TaskGroup that wait for a thread: those that come back from a wait, and those that are spawned
// while the group has no caller inside the arena. The queue asks the Dispatcher for threads, which take the oldest
// task. A caller takes tasks too, so its run goes on even while every other thread is busy with something else.
//
// Threads:  any number post. Only the caller calls wait_for_task().
// Progress: a mutex, taken once for each fork or wait, and never for a node or an iteration that only computes.
// Lifetime: shared, since a thread may arrive after the group is gone. It then finds no task, and leaves.
class ReadyQueue final : public Dispatcher::Client,
                         public StallHandler,
                         public std::enable_shared_from_this<ReadyQueue> {
 public:
  // At most `most_threads` of the Dispatcher's serve it at once. `closed` is empty if the group has a caller.
  ReadyQueue(TaskGroup& group, Dispatcher& dispatcher, std::size_t most_threads, bool tasks_wait,
             std::function<void()> closed) noexcept;

  void post(Task& task) noexcept;
  void close() noexcept;

  // Returns null once the queue is closed.
  Task* wait_for_task() noexcept;

  bool serve(bool in_arena) noexcept override;
  void thread_stalled() noexcept override;
  void thread_returned() noexcept override;

 private:
  // The caller of these three holds mutex_.
  void append(Task& task) noexcept;
  Task* take(Task* task) noexcept;
  void find_a_thread() noexcept;

  TaskGroup& group_;  // alive while it has a task here
  Dispatcher& dispatcher_;
  const bool tasks_wait_;  // if not, the caller takes the newest task, whose data is still in its cache

  std::mutex mutex_;
  std::condition_variable changed_;
  std::function<void()> on_closed_;
  Task* oldest_ = nullptr;
  Task* newest_ = nullptr;
  std::size_t threads_ = 0;  // the Dispatcher's threads that are at work here, or have been asked for
  std::size_t most_threads_;
  bool caller_idle_ = false;
  bool closed_ = false;
};

}  // namespace cellflow::detail
