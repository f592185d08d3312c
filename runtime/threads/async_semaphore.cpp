#include "runtime/threads/async_semaphore.hpp"

#include <utility>

namespace cellflow::detail {

Permit::Permit(std::shared_ptr<AsyncSemaphore> semaphore, const void* owner, std::size_t longest_queue)
    : semaphore_(std::move(semaphore)) {
  const std::lock_guard lock(semaphore_->mutex_);
  if (semaphore_->free_ != 0) {
    --semaphore_->free_;
    set(State::held);
  } else if (semaphore_->queue_.size() < longest_queue) {
    position_ = semaphore_->queue_.push(this, owner);
    set(State::queued);
  }
}

// A released permit goes straight to the next in the queue, so that a newcomer cannot overtake it.
Permit::~Permit() {
  const std::lock_guard lock(semaphore_->mutex_);
  if (is_queued()) {
    semaphore_->queue_.remove(position_);
    set(State::out);
  }
  if (!held()) return;
  if (semaphore_->queue_.empty()) {
    ++semaphore_->free_;
    return;
  }
  Permit& next = *semaphore_->queue_.pop();
  next.set(State::held);
  if (next.granted_) next.granted_();
}

// Relaxed: the mutex orders this read after every write.
bool Permit::is_queued() const noexcept { return state_.load(std::memory_order_relaxed) == State::queued; }

void Permit::set(State state) noexcept {
  semaphore_->waiting_.store(semaphore_->queue_.size(), std::memory_order_relaxed);  // Relaxed: see waiting().
  state_.store(state, std::memory_order_release);                                    // Release: see held().
}

bool Permit::when_granted(std::function<void()> granted) noexcept {
  const std::lock_guard lock(semaphore_->mutex_);
  if (!is_queued()) return false;
  granted_ = std::move(granted);
  return true;
}

bool Permit::withdraw() noexcept {
  const std::lock_guard lock(semaphore_->mutex_);
  if (!is_queued()) return false;
  semaphore_->queue_.remove(position_);
  set(State::out);
  return true;
}

}  // namespace cellflow::detail
