#pragma once

#include <cellflow/detail/atomic.hpp>
#include <cstddef>

#include "runtime/executor/dispatcher.hpp"
#include "runtime/executor/executor.hpp"
#include "runtime/executor/task.hpp"
#include "runtime/threads/event_count.hpp"
#include "runtime/threads/linked_queue.hpp"
#include "runtime/threads/thread_scope.hpp"

namespace cellflow::detail {

class TaskGroup;

// The tasks of one TaskGroup that wait for a thread. The queue asks the Dispatcher for threads, and the group's caller,
// if it has one, takes tasks too. A task is not bound to the thread that was asked for it. So a run goes on while every
// other thread is busy, and a caller never has to look at the tasks of another run.
//
// While a task is here, some thread is at work on the group, or has been woken or requested for it.
//
// Threads:  any number. Every access is sequentially consistent, for the same reason as in the Dispatcher.
// Progress: lock-free.
// Lifetime: shared, since a thread may arrive after the group is gone. It then finds no task, and leaves.
class ReadyQueue final : public Dispatcher::Client, public StallHandler {
 public:
  // At most `most_threads` of the Dispatcher's serve it at once. `how` is how a thread waits when it finds no task.
  ReadyQueue(TaskGroup& group, Dispatcher& dispatcher, std::size_t most_threads, EventCount::Wait how) noexcept
      : group_(group), dispatcher_(dispatcher), how_(how), room_(static_cast<std::ptrdiff_t>(most_threads)) {}

  // Adds a task, and finds a thread for it. `in_arena` says that this thread works on the group inside the arena.
  void add(Task& task, bool in_arena) noexcept;

  // Adds a task that this thread has been running, and that it will come back for or hand on.
  void put_back(Task& task) noexcept { tasks_.push(task); }

  bool has_tasks() const noexcept { return !tasks_.empty(); }

  // Returns null if no task is in sight. `in_arena` is as for add().
  Task* take(bool in_arena) noexcept;

  // The group's caller runs tasks in here until the group is closed. If another thread closes it, that thread calls
  // release_caller().
  void work_as_caller(const Executor::CacheClaim& cache) noexcept;
  void release_caller() noexcept;

  EventCount::Wait serve(Visit visit) noexcept override;
  void thread_stalled() noexcept override;
  void thread_returned() noexcept override;

 private:
  void find_a_thread(bool in_arena) noexcept;
  bool try_to_take_room() noexcept;
  void add_room() noexcept;

  TaskGroup& group_;  // alive while it has a task, here or running
  Dispatcher& dispatcher_;
  const EventCount::Wait how_;

  LinkedQueue<Task> tasks_;
  Atomic<std::ptrdiff_t> room_;  // for more of the Dispatcher's threads; negative for a while after a stall
  Atomic<bool> closed_{false};
  EventCount idle_caller_;
};

}  // namespace cellflow::detail
