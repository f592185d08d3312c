#include "scheduler/worker.hpp"

#include "scheduler/run.hpp"

namespace cellflow::detail {

Worker::Worker(Run& run, TaskGroup* group)
    : run_(run),
      group_(group),
      lane_(run.engine().lanes()),
      costs_(lane_->costs(run.shared_plan())),
      buffer_(run.engine().writer() ? &lane_->buffer(run.engine().writer()->buffers()) : nullptr) {}

Worker::Unfinished Worker::drive(Task* task) noexcept {
  for (;;) {
    while (task != nullptr && !must_yield()) task = task->resume(*this);
    if (held_ == nullptr || group_ == nullptr) return {task, std::exchange(held_, nullptr)};
    task = std::exchange(held_, held_->next_held_);
  }
}

void Worker::take_over(Unfinished unfinished) noexcept {
  while (unfinished.held != nullptr) spawn(*std::exchange(unfinished.held, unfinished.held->next_held_));
  drive(unfinished.next);
}

void Worker::spawn(Task& task) noexcept {
  try {
    if (group_ != nullptr) return group_->spawn(run_, task);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): then this thread runs it later
  }
  task.next_held_ = std::exchange(held_, &task);
}

std::uint64_t Worker::next_span_id() noexcept { return lane_->next_span_id(run_.engine().unreserved_span_ids()); }

}  // namespace cellflow::detail
