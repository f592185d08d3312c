#include "scheduler/inbox.hpp"

#include "scheduler/arena.hpp"
#include "scheduler/worker.hpp"

namespace cellflow::detail {

// All under the lock: once it is released the run can end, and its Runtime with it.
void Inbox::post(Task& task) noexcept {
  const std::lock_guard lock(mutex_);
  task.older_ = newest_;
  task.newer_ = nullptr;
  (newest_ != nullptr ? newest_->newer_ : oldest_) = &task;
  newest_ = &task;
  if (std::exchange(caller_idle_, false)) return changed_.notify_one();
  if (helpers_ + 1 >= arena_.threads()) return;
  try {
    arena_.enqueue([self = shared_from_this()] { self->help(); });
    ++helpers_;
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the caller will get to it
  }
}

void Inbox::close() noexcept {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  changed_.notify_one();
}

Task* Inbox::take(Task*& end) noexcept {
  Task* task = end;
  if (task == nullptr) return nullptr;
  (task->older_ != nullptr ? task->older_->newer_ : oldest_) = task->newer_;
  (task->newer_ != nullptr ? task->newer_->older_ : newest_) = task->older_;
  return task;
}

Task* Inbox::wait_for_task() noexcept {
  std::unique_lock lock(mutex_);
  while (newest_ == nullptr && !closed_) {
    caller_idle_ = true;
    changed_.wait(lock);
  }
  caller_idle_ = false;
  return take(newest_);
}

void Inbox::help() noexcept {
  std::unique_lock lock(mutex_);
  while (Task* task = take(oldest_)) {
    lock.unlock();
    try {
      Worker(run_, Worker::Seat::helper).drive(task);
    } catch (const std::bad_alloc&) {  // there was no memory for a lane, and the task has not begun
      post(*task);
      lock.lock();
      break;
    }
    lock.lock();
  }
  --helpers_;
}

}  // namespace cellflow::detail
