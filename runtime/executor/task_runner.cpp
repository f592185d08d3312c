#include "runtime/executor/task_runner.hpp"

#include <thread>
#include <utility>

#include "runtime/executor/task_group.hpp"

namespace cellflow::detail {

TaskRunner::TaskRunner(TaskGroup& group, Mode mode, Arena::Group* arena_group, Ticks slice_end)
    : group_(group),
      executor_(group.executor_),
      mode_(mode),
      arena_group_(arena_group),
      cache_(executor_.caches_),
      costs_(cache_->costs(group.costs_)),
      trace_buffer_(executor_.trace_buffers_ != nullptr ? &cache_->trace_buffer(*executor_.trace_buffers_) : nullptr),
      slice_end_(mode == Mode::arena_spawning && group.caller_ == std::this_thread::get_id() ? never : slice_end),
      scope_({.owner = &executor_.owner_,
              .permits = &group.permits_,
              .stall_handler = group.ready_.get(),
              .in_run = true,
              .in_arena = mode >= Mode::arena_posting}) {
  // Every task rounds as the group's starter does, or a result would depend on which thread computed it.
  if (!borrows_float_mode()) return;
  fegetmode(&own_float_mode_);
  fesetmode(&group.float_mode_);
}

TaskRunner::~TaskRunner() {
  if (borrows_float_mode()) fesetmode(&own_float_mode_);
}

Task* TaskRunner::yield(Task& task) noexcept {
  group_.post(task);
  return nullptr;
}

TaskRunner::Unfinished TaskRunner::drive(Task* task) noexcept {
  for (;;) {
    while (task != nullptr && !must_return()) task = task->resume(*this);
    if (held_ == nullptr || mode_ == Mode::caller_alone) return {.next = task, .held = std::exchange(held_, nullptr)};
    task = held_;
    held_ = task->older_;
  }
}

void TaskRunner::take_over(TaskGroup& group, Unfinished unfinished, Mode mode, Arena::Group* arena_group,
                           Ticks slice_end) noexcept {
  once_there_is_memory([&] {
    TaskRunner runner(group, mode, arena_group, slice_end);
    while (Task* task = unfinished.held) {
      unfinished.held = task->older_;
      runner.spawn(*task);
    }
    runner.drive(unfinished.next);
  });
}

void TaskRunner::spawn(Task& task) noexcept {
  if (mode_ == Mode::arena_spawning) {
    try {
      arena_group_->spawn(group_, task);
      return;
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the task is held, and this thread runs it later
    }
  } else if (mode_ != Mode::caller_alone) {
    group_.post(task);
    return;
  }
  task.older_ = held_;
  held_ = &task;
}

}  // namespace cellflow::detail
