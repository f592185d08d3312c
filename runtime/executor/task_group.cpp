#include "runtime/executor/task_group.hpp"

#include <utility>

namespace cellflow::detail {

void TaskGroup::open(std::size_t most_threads) {
  fegetmode(&float_mode_);
  ready_ = std::make_shared<ReadyQueue>(*this, executor_.dispatcher_, most_threads, how_to_wait());
}

void TaskGroup::open_without_caller(std::function<void()> closed) {
  open(executor_.threads());
  closed_ = std::move(closed);
  executor_.dispatcher_.start_own_thread();
}

// The run can end as soon as the task is in the queue, and its Runtime can then be destroyed. So this thread holds on
// to the queue and to the Executor until it has found a thread.
void TaskGroup::post(Task& task) noexcept {
  const Executor::Guest guest(executor_);
  const std::shared_ptr<ReadyQueue> ready = ready_;
  ready->add(task, false);
}

// In either case the group may be destroyed before this returns.
void TaskGroup::report_closed() noexcept {
  if (closed_) {
    const std::function<void()> closed = std::move(closed_);
    closed();
  } else {
    ready_->release_caller();
  }
}

}  // namespace cellflow::detail
