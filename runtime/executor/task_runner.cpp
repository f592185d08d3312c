#include "runtime/executor/task_runner.hpp"

#include "runtime/host/run.hpp"

namespace cellflow::detail {

TaskRunner::TaskRunner(Run& run, Seat seat, TaskGroup* group, Ticks slice_end)
    : run_(run),
      dispatcher_(run.engine().dispatcher()),
      seat_(seat),
      group_(group),
      lane_(run.engine().lanes()),
      costs_(lane_->costs(run.shared_plan())),
      buffer_(run.engine().writer() ? &lane_->buffer(run.engine().writer()->buffers()) : nullptr),
      slice_end_(seat == Seat::arena && run.caller() == std::this_thread::get_id() ? never : slice_end),
      duty_({.engine = &run.engine(),
             .holdings = &run.holdings(),
             .cover = run.inbox().get(),
             .in_run = true,
             .in_arena = seat >= Seat::helper}) {
  // Every node rounds as the caller does, or a result would depend on which thread ran it.
  if (!is_a_guest()) return;
  fegetmode(&own_float_mode_);
  fesetmode(&run.float_mode());
}

TaskRunner::~TaskRunner() {
  if (is_a_guest()) fesetmode(&own_float_mode_);
}

Task* TaskRunner::step_aside(Task& task) noexcept {
  run_.inbox()->post(task);
  return nullptr;
}

TaskRunner::Unfinished TaskRunner::drive(Task* task) noexcept {
  for (;;) {
    while (task != nullptr && !must_yield()) task = task->resume(*this);
    if (held_ == nullptr || seat_ == Seat::outside) return {task, std::exchange(held_, nullptr)};
    task = std::exchange(held_, held_->older_);
  }
}

void TaskRunner::take_over(Run& run, Unfinished unfinished, Seat seat, TaskGroup* group, Ticks slice_end) noexcept {
  once_there_is_memory([&] {
    TaskRunner worker(run, seat, group, slice_end);
    while (unfinished.held != nullptr) worker.spawn(*std::exchange(unfinished.held, unfinished.held->older_));
    worker.drive(unfinished.next);
  });
}

void TaskRunner::spawn(Task& task) noexcept {
  if (seat_ != Seat::outside && seat_ != Seat::arena) return run_.inbox()->post(task);
  try {
    if (seat_ == Seat::arena) return group_->spawn(run_, task);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): then this thread runs it later
  }
  task.older_ = std::exchange(held_, &task);
}

std::uint64_t TaskRunner::next_span_id() noexcept { return lane_->next_span_id(run_.engine().unreserved_span_ids()); }

}  // namespace cellflow::detail
