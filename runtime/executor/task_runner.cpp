#include "runtime/executor/task_runner.hpp"

#include "runtime/executor/memory_retry.hpp"
#include "runtime/executor/task_group.hpp"
#include "runtime/threads/float_mode.hpp"

namespace cellflow::detail {

TaskRunner::TaskRunner(TaskGroup& group, const Executor::CacheClaim& cache, const std::optional<Visit>& visit)
    : group_(group),
      executor_(group.executor_),
      visit_(visit),
      cache_(cache),
      costs_(cache_->costs(group.costs_)),
      trace_buffer_(executor_.trace_buffers_ != nullptr ? &cache_->trace_buffer(*executor_.trace_buffers_) : nullptr),
      scope_({.owner = &executor_.owner_,
              .permits = &group.permits_,
              .stall_handler = group.ready_.get(),
              .in_run = true}) {}

bool TaskRunner::work_as_caller(TaskGroup& group, ReadyQueue& ready, Task& first,
                                const Executor::CacheClaim& cache) noexcept {
  bool closed = false;
  once_there_is_memory([&] { closed = TaskRunner(group, cache, std::nullopt).work(ready, first); });
  return closed;
}

bool TaskRunner::work_as_visitor(TaskGroup& group, ReadyQueue& ready, Task& first, Visit visit) noexcept {
  // Every task rounds as the group's starter does, or a result would depend on which thread computed it.
  const BorrowedFloatMode float_mode(group.float_mode_);
  bool closed = false;
  once_there_is_memory([&] {
    const Executor::CacheClaim cache(group.executor_.caches());
    closed = TaskRunner(group, cache, visit).work(ready, first);
  });
  return closed;
}

// Between two tasks another thread may close the group, so nothing here touches the group after the first task.
bool TaskRunner::work(ReadyQueue& ready, Task& first) noexcept {
  for (Task* task = &first; task != nullptr; task = ready.take(in_arena())) {
    drive(task);
    if (closes_group_ || should_yield()) break;
  }
  return closes_group_;
}

void TaskRunner::spawn(Task& task) noexcept {
  if (!group_.ready_) {
    once_there_is_memory([this] { group_.open_for_caller(); });
    scope_.report_stalls_to(*group_.ready_);
  }
  ReadyQueue& ready = *group_.ready_;
  ready.add(task, in_arena());
}

bool TaskRunner::has_spare_tasks() const noexcept { return group_.ready_ && group_.ready_->has_tasks(); }

Task* TaskRunner::yield(Task& task) noexcept {
  group_.ready_->put_back(task);
  return nullptr;
}

}  // namespace cellflow::detail
