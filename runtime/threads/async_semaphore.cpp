#include "runtime/threads/async_semaphore.hpp"

#include <utility>

namespace cellflow::detail {

AsyncSemaphore::Hold::Hold(AsyncSemaphore& semaphore) noexcept : semaphore_(semaphore) {
  const std::lock_guard lock(semaphore_.mutex_);
  ++semaphore_.holds_;
}

AsyncSemaphore::Hold::~Hold() {
  const std::lock_guard lock(semaphore_.mutex_);
  --semaphore_.holds_;
  semaphore_.grant_to_queue();
}

void AsyncSemaphore::grant_to_queue() noexcept {
  while (!queue_.empty() && can_grant(queue_.starts_with_urgent())) {
    --free_;
    Permit& next = *queue_.pop();
    next.set(Permit::State::held);
    if (next.granted_) next.granted_();
  }
}

Permit::Permit(std::shared_ptr<AsyncSemaphore> semaphore, const void* owner, std::size_t longest_queue, bool is_urgent)
    : semaphore_(std::move(semaphore)) {
  const std::lock_guard lock(semaphore_->mutex_);
  if (semaphore_->can_grant(is_urgent)) {
    --semaphore_->free_;
    set(State::held);
  } else if (semaphore_->queue_.size() < longest_queue) {
    position_ = semaphore_->queue_.push(this, owner, is_urgent);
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
  ++semaphore_->free_;
  semaphore_->grant_to_queue();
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
