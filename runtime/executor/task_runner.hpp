#pragma once

#include <cfenv>
#include <cstdint>

#include "runtime/executor/dispatcher.hpp"
#include "runtime/executor/task.hpp"
#include "runtime/executor/thread_cache.hpp"

namespace cellflow::detail {

class Run;
class TaskGroup;

// One thread's stretch of work on one run.
//
// A caller starts outside the arena, where a run that never forks also ends. There spawn() only holds the task, and
// the spawner returns to drive() before it does any real work, so that the caller can decide how to share it.
class TaskRunner {
 public:
  enum class Seat : std::uint8_t {
    outside,  // the caller, before the run's first fork
    sharing,  // the caller, still outside; it spawns into the run's ReadyQueue
    lent,     // the Runtime's own thread, also outside; it takes tasks from the ReadyQueue, and spawns into it
    helper,   // the same, inside the arena
    arena,    // inside the arena, as is the caller; it spawns into `group`
  };

  static constexpr Ticks never = UINT64_MAX;

  TaskRunner(Run& run, Seat seat, TaskGroup* group = nullptr, Ticks slice_end = never);
  TaskRunner(const TaskRunner&) = delete;
  TaskRunner& operator=(const TaskRunner&) = delete;
  ~TaskRunner();

  // What a TaskRunner outside leaves for the next one.
  struct Unfinished {
    Task* next = nullptr;
    Task* held = nullptr;
  };

  // For a run that has begun, and so must reach its end: without memory for a TaskRunner, it waits until there is.
  static void take_over(Run& run, Unfinished unfinished, Seat seat, TaskGroup* group = nullptr,
                        Ticks slice_end = never) noexcept;

  Unfinished drive(Task* task) noexcept;

  void spawn(Task& task) noexcept;
  bool must_yield() const noexcept { return held_ != nullptr && seat_ == Seat::outside; }

  // A thread that is not the run's caller gives way to other runs. Loops ask now and then, and return step_aside().
  bool gives_way() const noexcept { return slice_end_ != never; }
  bool slice_is_over() const noexcept { return gives_way() && dispatcher_.has_waiting() && ticks_now() > slice_end_; }
  Task* step_aside(Task& task) noexcept;

  Cost* costs() const noexcept { return costs_; }
  std::uint32_t thread() const noexcept { return lane_.index(); }
  const TraceQueue::Claim* buffer() const noexcept { return buffer_; }  // null without a database
  std::uint64_t next_span_id() noexcept;

 private:
  bool is_a_guest() const noexcept { return seat_ > Seat::sharing; }

  Run& run_;
  const Dispatcher& dispatcher_;
  Seat seat_;
  TaskGroup* group_;
  ClaimList<ThreadCache>::Claim lane_;
  Cost* costs_;
  const TraceQueue::Claim* buffer_;
  Ticks slice_end_;
  ThreadScope duty_;
  Task* held_ = nullptr;
  femode_t own_float_mode_{};
};

// `action` either throws std::bad_alloc and has done nothing, or does not throw.
template <class Action>
void once_there_is_memory(Action action) noexcept {
  for (;; let_others_run()) {
    try {
      return action();
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): other threads give memory back
    }
  }
}

}  // namespace cellflow::detail
