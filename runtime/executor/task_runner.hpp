#pragma once

#include <cellflow/detail/atomic.hpp>
#include <cstdint>
#include <optional>

#include "runtime/executor/executor.hpp"
#include "runtime/executor/task.hpp"
#include "runtime/executor/ticks.hpp"

namespace cellflow::detail {

class ReadyQueue;
class TaskGroup;

// One thread's stretch of work on one TaskGroup. It is all that a running task sees of the executor.
//
// Threads: the one that made it.
class TaskRunner {
 public:
  // Offers the task to other threads. If none takes it, this thread runs it later.
  void spawn(Task& task) noexcept;

  // A thread that is not the group's caller gives way to other groups. A task that loops asks should_yield() now and
  // then, and if that is true returns yield(*this), which is null.
  bool can_yield() const noexcept { return visit_.has_value(); }
  bool should_yield() const noexcept {
    return visit_ && executor_.dispatcher_.has_waiting() && ticks_now() > visit_->slice_end;
  }
  Task* yield(Task& task) noexcept;

  // Whether tasks of the group are waiting for a thread. It is only a hint, and may be out of date at once.
  bool has_spare_tasks() const noexcept;

  // A task may run another by a plain call, which is quicker than returning it, but only a few deep. Each true answer
  // must be followed by leave_nested().
  bool enter_nested() noexcept {
    constexpr std::uint32_t deepest = 64;
    if (nesting_ == deepest) return false;
    ++nesting_;
    return true;
  }
  void leave_nested() noexcept { --nesting_; }

  // The group's last task calls this, and then returns null. The group is closed when this stretch of work has ended.
  void close_group() noexcept { closes_group_ = true; }

  // This thread's measurements for the group's CostTable.
  Cost* costs() const noexcept { return costs_; }

  // These three are for spans. The buffer is null if the Runtime has no database.
  std::uint32_t thread() const noexcept { return cache_.index(); }
  const TraceQueue::Claim* trace_buffer() const noexcept { return trace_buffer_; }
  std::uint64_t next_span_id() noexcept { return cache_->next_span_id(executor_.unreserved_span_ids_); }

  TaskRunner(const TaskRunner&) = delete;
  TaskRunner& operator=(const TaskRunner&) = delete;
  ~TaskRunner() = default;

 private:
  friend class ReadyQueue;
  friend class TaskGroup;

  // `visit` is empty for the group's caller.
  TaskRunner(TaskGroup& group, const Executor::CacheClaim& cache, const std::optional<Visit>& visit);

  // Both of these run `first` and then the other tasks in `ready`, until none is left or it is time to give way. They
  // return whether one of the tasks has closed the group.
  static bool work_as_caller(TaskGroup& group, ReadyQueue& ready, Task& first,
                             const Executor::CacheClaim& cache) noexcept;
  static bool work_as_visitor(TaskGroup& group, ReadyQueue& ready, Task& first, Visit visit) noexcept;
  bool work(ReadyQueue& ready, Task& first) noexcept;

  // Runs `task`, and then each task that it leads to.
  void drive(Task* task) noexcept {
    while (task != nullptr) task = task->resume(*this);
  }

  bool in_arena() const noexcept { return visit_ && visit_->in_arena; }

  TaskGroup& group_;
  Executor& executor_;
  const std::optional<Visit> visit_;
  const Executor::CacheClaim& cache_;
  Cost* costs_;
  const TraceQueue::Claim* trace_buffer_;
  ThreadScope scope_;
  std::uint32_t nesting_ = 0;
  bool closes_group_ = false;
};

}  // namespace cellflow::detail
