#include "runtime/executor/task_runner.hpp"

#include "runtime/executor/memory_retry.hpp"
#include "runtime/executor/task_group.hpp"
#include "runtime/threads/float_mode.hpp"

namespace cellflow::detail {

TaskRunner::TaskRunner(TaskGroup& group, std::optional<Visit> visit)
    : group_(group),
      executor_(group.executor_),
      visit_(visit),
      cache_(executor_.caches_),
      costs_(cache_->costs(group.costs_)),
      trace_buffer_(executor_.trace_buffers_ != nullptr ? &cache_->trace_buffer(*executor_.trace_buffers_) : nullptr),
      scope_({.owner = &executor_.owner_,
              .permits = &group.permits_,
              .stall_handler = group.ready_.get(),
              .in_run = true}) {}

// Between two tasks another thread may close the group, so nothing here touches the group after the first task.
bool TaskRunner::work(TaskGroup& group, ReadyQueue& ready, Task& first, std::optional<Visit> visit) noexcept {
  // Every task rounds as the group's starter does, or a result would depend on which thread computed it.
  std::optional<BorrowedFloatMode> float_mode;
  if (visit) float_mode.emplace(group.float_mode_);

  bool closed = false;
  once_there_is_memory([&] {
    TaskRunner runner(group, visit);
    for (Task* task = &first; task != nullptr; task = ready.take(runner.in_arena())) {
      runner.drive(task);
      if (runner.closes_group_ || runner.should_yield()) break;
    }
    closed = runner.closes_group_;
  });
  return closed;
}

void TaskRunner::spawn(Task& task) noexcept {
  if (!group_.ready_) {
    once_there_is_memory([this] { group_.open_for_caller(); });
    scope_.report_stalls_to(*group_.ready_);
  }
  ReadyQueue& ready = *group_.ready_;
  ready.add(task, in_arena());
}

Task* TaskRunner::yield(Task& task) noexcept {
  group_.ready_->put_back(task);
  return nullptr;
}

}  // namespace cellflow::detail
