#include "runtime/executor/ready_queue.hpp"

#include <utility>

#include "runtime/executor/task_runner.hpp"

namespace cellflow::detail {

ReadyQueue::ReadyQueue(TaskGroup& group, Dispatcher& dispatcher, std::size_t most_threads, bool tasks_wait,
                       std::function<void()> closed) noexcept
    : group_(group),
      dispatcher_(dispatcher),
      tasks_wait_(tasks_wait),
      on_closed_(std::move(closed)),
      most_threads_(most_threads) {}

void ReadyQueue::append(Task& task) noexcept {
  task.older_ = newest_;
  task.newer_ = nullptr;
  Task*& link_to_task = newest_ != nullptr ? newest_->newer_ : oldest_;
  link_to_task = &task;
  newest_ = &task;
}

// Unlinks the task, if it is not null, and returns it.
Task* ReadyQueue::take(Task* task) noexcept {
  if (task == nullptr) return nullptr;
  Task*& link_from_older = task->older_ != nullptr ? task->older_->newer_ : oldest_;
  Task*& link_from_newer = task->newer_ != nullptr ? task->newer_->older_ : newest_;
  link_from_older = task->newer_;
  link_from_newer = task->older_;
  return task;
}

void ReadyQueue::find_a_thread() noexcept {
  if (caller_idle_) {
    caller_idle_ = false;
    changed_.notify_one();
  } else if (threads_ < most_threads_) {
    ++threads_;
    dispatcher_.request(shared_from_this());
  }
}

// All of this is under the lock, because the run can end, and its Runtime with it, as soon as the lock is released.
void ReadyQueue::post(Task& task) noexcept {
  const std::lock_guard lock(mutex_);
  append(task);
  find_a_thread();
}

void ReadyQueue::close() noexcept {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  changed_.notify_one();
}

Task* ReadyQueue::wait_for_task() noexcept {
  std::unique_lock lock(mutex_);
  while (newest_ == nullptr && !closed_) {
    caller_idle_ = true;
    wait_and_report_stall(lock, changed_, [&] { return !caller_idle_ || closed_; });
  }
  return take(tasks_wait_ ? oldest_ : newest_);
}

bool ReadyQueue::serve(bool in_arena) noexcept {
  const TaskRunner::Mode mode = in_arena ? TaskRunner::Mode::arena_posting : TaskRunner::Mode::lent_posting;
  const Ticks slice_end = ticks_now() + time_slice;
  std::unique_lock lock(mutex_);
  while (Task* task = take(oldest_)) {
    lock.unlock();
    TaskRunner::take_over(group_, {task}, mode, nullptr, slice_end);
    lock.lock();
    if (oldest_ != nullptr && dispatcher_.has_waiting() && ticks_now() > slice_end) {
      dispatcher_.request(shared_from_this());  // this thread's part goes to the back of the line
      return false;
    }
  }
  --threads_;
  if (!closed_) return tasks_wait_;
  const std::function<void()> on_closed = std::exchange(on_closed_, nullptr);
  lock.unlock();
  if (on_closed) on_closed();
  return false;
}

void ReadyQueue::thread_stalled() noexcept {
  try {
    dispatcher_.lend_a_thread();
  } catch (...) {  // NOLINT(bugprone-empty-catch): then the arena's threads are all that there is
  }
  const std::lock_guard lock(mutex_);
  ++most_threads_;
  if (oldest_ != nullptr) find_a_thread();
}

void ReadyQueue::thread_returned() noexcept {
  const std::lock_guard lock(mutex_);
  --most_threads_;
}

}  // namespace cellflow::detail
