#include "runtime/executor/ready_queue.hpp"

#include "runtime/host/run.hpp"

namespace cellflow::detail {

ReadyQueue::ReadyQueue(Run& run, std::function<void()> ended) noexcept
    : run_(run),
      dispatcher_(run.engine().dispatcher()),
      in_order_(run.plan().waits),
      ended_(std::move(ended)),
      most_helpers_(run.threads() - (ended_ ? 0 : 1)) {}

void ReadyQueue::append(Task& task) noexcept {
  task.older_ = newest_;
  task.newer_ = nullptr;
  (newest_ != nullptr ? newest_->newer_ : oldest_) = &task;
  newest_ = &task;
}

Task* ReadyQueue::take(Task*& end) noexcept {
  Task* task = end;
  if (task == nullptr) return nullptr;
  (task->older_ != nullptr ? task->older_->newer_ : oldest_) = task->newer_;
  (task->newer_ != nullptr ? task->newer_->older_ : newest_) = task->older_;
  return task;
}

void ReadyQueue::find_a_thread() noexcept {
  if (std::exchange(caller_idle_, false)) return changed_.notify_one();
  if (helpers_ >= most_helpers_) return;
  ++helpers_;
  dispatcher_.request(shared_from_this());
}

// All under the lock: once it is released the run can end, and its Runtime with it.
void ReadyQueue::post(Task& task) noexcept {
  const std::lock_guard lock(mutex_);
  append(task);
  find_a_thread();
}

void ReadyQueue::start(Task& first, bool in_arena) noexcept {
  append(first);  // no other thread knows of this ReadyQueue yet
  helpers_ = 1;
  serve(in_arena);
}

void ReadyQueue::close() noexcept {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  changed_.notify_one();
}

Task* ReadyQueue::wait_for_task() noexcept {
  std::unique_lock lock(mutex_);
  wait_with_cover(lock, changed_, [&] { return !(caller_idle_ = newest_ == nullptr && !closed_); });
  return take(in_order_ ? oldest_ : newest_);
}

bool ReadyQueue::serve(bool in_arena) noexcept {
  const Ticks slice_end = ticks_now() + time_slice;
  std::unique_lock lock(mutex_);
  while (Task* task = take(oldest_)) {
    lock.unlock();
    TaskRunner::take_over(run_, {task}, in_arena ? TaskRunner::Seat::helper : TaskRunner::Seat::lent, nullptr,
                          slice_end);
    lock.lock();
    if (oldest_ != nullptr && dispatcher_.has_waiting() && ticks_now() > slice_end) {
      dispatcher_.request(shared_from_this());  // as the same helper, at the back of the line
      return false;
    }
  }
  --helpers_;
  if (!closed_ || !ended_) return in_order_ && !closed_;
  const std::function<void()> ended = std::exchange(ended_, nullptr);
  lock.unlock();
  ended();
  return false;
}

void ReadyQueue::thread_stalled() noexcept {
  try {
    dispatcher_.lend_a_thread();
  } catch (...) {  // NOLINT(bugprone-empty-catch): then the arena's workers are all that there is
  }
  const std::lock_guard lock(mutex_);
  ++most_helpers_;
  if (oldest_ != nullptr) find_a_thread();
}

void ReadyQueue::thread_returned() noexcept {
  const std::lock_guard lock(mutex_);
  --most_helpers_;
}

}  // namespace cellflow::detail
