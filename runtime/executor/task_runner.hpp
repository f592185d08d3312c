#pragma once

#include <cellflow/detail/atomic.hpp>
#include <cfenv>
#include <cstdint>
#include <new>

#include "runtime/executor/executor.hpp"
#include "runtime/executor/task.hpp"
#include "runtime/executor/ticks.hpp"

namespace cellflow::detail {

class TaskGroup;

// A thread that is not a group's caller works on it for this long, and then looks whether another group is waiting.
inline constexpr Ticks time_slice = 100 * ticks_per_microsecond;

// One thread's stretch of work on one TaskGroup. It is all that a running task sees of the executor.
//
// Threads: the one that made it.
class TaskRunner {
 public:
  // Offers the task to other threads. If none takes it, this thread runs it later.
  void spawn(Task& task) noexcept;

  // A caller's first spawn() only holds the task back. This is then true, and the running task must return itself from
  // resume() before it does any real work, so that the caller can share the group with other threads.
  bool must_return() const noexcept { return held_ != nullptr && mode_ == Mode::caller_alone; }

  // A thread that is not the group's caller gives way to other groups. A task that loops asks should_yield() now and
  // then, and if that is true returns yield(*this), which is null.
  bool can_yield() const noexcept { return slice_end_ != never; }
  bool should_yield() const noexcept {
    return can_yield() && executor_.dispatcher_.has_waiting() && ticks_now() > slice_end_;
  }
  Task* yield(Task& task) noexcept;

  // This thread's measurements for the group's CostTable.
  Cost* costs() const noexcept { return costs_; }

  // These three are for spans. The buffer is null if the Runtime has no database.
  std::uint32_t thread() const noexcept { return cache_.index(); }
  const TraceQueue::Claim* trace_buffer() const noexcept { return trace_buffer_; }
  std::uint64_t next_span_id() noexcept { return cache_->next_span_id(executor_.unreserved_span_ids_); }

  TaskRunner(const TaskRunner&) = delete;
  TaskRunner& operator=(const TaskRunner&) = delete;
  ~TaskRunner();

 private:
  friend class Arena::Group;
  friend class ReadyQueue;
  friend class TaskGroup;

  // Which thread this is, and where its spawned tasks go.
  enum class Mode : std::uint8_t {
    caller_alone,    // the caller before the group's first fork, outside the arena; it holds tasks back
    caller_posting,  // the caller, still outside the arena; it posts to the group's ReadyQueue
    lent_posting,    // the Runtime's own thread, also outside the arena; it posts too
    arena_posting,   // a thread inside the arena that serves the ReadyQueue; it posts too
    arena_spawning,  // a thread inside the arena, while the caller is there as well; it spawns oneTBB tasks
  };

  // What a caller that was alone leaves for the next TaskRunner.
  struct Unfinished {
    Task* next = nullptr;
    Task* held = nullptr;  // a list, linked through Task::older_
  };

  static constexpr Ticks never = UINT64_MAX;

  TaskRunner(TaskGroup& group, Mode mode, Arena::Group* arena_group = nullptr, Ticks slice_end = never);

  // Runs the tasks on a new TaskRunner. A group that has begun must reach its end, so if there is no memory for the
  // runner, this waits until there is.
  static void take_over(TaskGroup& group, Unfinished unfinished, Mode mode, Arena::Group* arena_group = nullptr,
                        Ticks slice_end = never) noexcept;

  // Runs `task`, and then each task that it leads to.
  Unfinished drive(Task* task) noexcept;

  bool borrows_float_mode() const noexcept { return mode_ > Mode::caller_posting; }

  TaskGroup& group_;
  Executor& executor_;
  Mode mode_;
  Arena::Group* arena_group_;
  ClaimList<ThreadCache>::Claim cache_;
  Cost* costs_;
  const TraceQueue::Claim* trace_buffer_;
  Ticks slice_end_;
  ThreadScope scope_;
  Task* held_ = nullptr;
  femode_t own_float_mode_{};
};

// Calls `action` until it does not throw std::bad_alloc. If it throws that, it must have done nothing.
template <class Action>
void once_there_is_memory(Action action) noexcept {
  for (;;) {
    try {
      action();
      return;
    } catch (const std::bad_alloc&) {
      let_others_run();  // they may give memory back
    }
  }
}

}  // namespace cellflow::detail
