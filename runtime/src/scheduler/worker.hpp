#pragma once

#include <cfenv>
#include <cstdint>

#include "scheduler/lane.hpp"
#include "scheduler/task.hpp"

namespace cellflow::detail {

class Engine;
class Run;
class TaskGroup;

// One thread's stretch of work on one run.
//
// A caller starts outside the arena, where a run that never forks also ends. There spawn() only holds the task, and
// the spawner returns to drive() before it does any real work, so that the caller can decide how to share it.
class Worker {
 public:
  enum class Seat : std::uint8_t {
    outside,  // the caller, before the run's first fork
    sharing,  // the caller, still outside; it spawns into the run's Inbox
    helper,   // inside the arena, for such a caller
    arena,    // inside the arena, as is the caller; it spawns into `group`
  };

  Worker(Run& run, Seat seat, TaskGroup* group = nullptr);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  // The innermost run that this thread is working on, if any.
  static const Run* current_run() noexcept;

  // Whether this thread is inside the engine's arena.
  static bool seated_in(const Engine& engine) noexcept;

  // What a Worker outside leaves for the next one.
  struct Unfinished {
    Task* next = nullptr;
    Task* held = nullptr;
  };

  Unfinished drive(Task* task) noexcept;
  void take_over(Unfinished unfinished) noexcept;

  void spawn(Task& task) noexcept;
  bool must_yield() const noexcept { return held_ != nullptr && seat_ == Seat::outside; }

  Cost* costs() const noexcept { return costs_; }
  std::uint32_t thread() const noexcept { return lane_.index(); }
  const TraceQueue::Claim* buffer() const noexcept { return buffer_; }  // null without a database
  std::uint64_t next_span_id() noexcept;

 private:
  bool inside() const noexcept { return seat_ == Seat::helper || seat_ == Seat::arena; }

  Run& run_;
  const Engine& engine_;
  Seat seat_;
  TaskGroup* group_;
  ClaimList<Lane>::Claim lane_;
  Cost* costs_;
  const TraceQueue::Claim* buffer_;
  const Worker* outer_;
  Task* held_ = nullptr;
  femode_t own_float_mode_{};
};

}  // namespace cellflow::detail
