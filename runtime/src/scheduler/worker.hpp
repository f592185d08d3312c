#pragma once

#include <cstdint>

#include "scheduler/lane.hpp"
#include "scheduler/task.hpp"

namespace cellflow::detail {

class Run;
class TaskGroup;

// One thread's stretch of work on one run.
//
// A caller starts outside the arena, where a run that never forks also ends. There spawn() only holds the task, and
// the spawner returns to drive() before it does any real work, so that the caller can move into the arena.
class Worker {
 public:
  // `group` is null outside the arena.
  Worker(Run& run, TaskGroup* group);

  // What a Worker outside the arena leaves for one inside.
  struct Unfinished {
    Task* next = nullptr;
    Task* held = nullptr;
  };

  Unfinished drive(Task* task) noexcept;
  void take_over(Unfinished unfinished) noexcept;

  void spawn(Task& task) noexcept;
  bool must_yield() const noexcept { return held_ != nullptr && group_ == nullptr; }

  Cost* costs() const noexcept { return costs_; }
  std::uint32_t thread() const noexcept { return lane_.index(); }
  const TraceQueue::Claim* buffer() const noexcept { return buffer_; }  // null without a database
  std::uint64_t next_span_id() noexcept;

 private:
  Run& run_;
  TaskGroup* group_;
  ClaimList<Lane>::Claim lane_;
  Cost* costs_;
  const TraceQueue::Claim* buffer_;
  Task* held_ = nullptr;
};

}  // namespace cellflow::detail
