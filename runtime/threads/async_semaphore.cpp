#include "runtime/threads/async_semaphore.hpp"

namespace cellflow::detail {

Permit::Permit(std::shared_ptr<AsyncSemaphore> gate, const void* owner, std::size_t longest_queue)
    : gate_(std::move(gate)) {
  const std::lock_guard lock(gate_->mutex_);
  if (gate_->free_ != 0) {
    --gate_->free_;
    set(State::held);
  } else if (gate_->queue_.size() < longest_queue) {
    position_ = gate_->queue_.push(this, owner);
    set(State::queued);
  }
}

// A place goes straight to the next in the queue, so nobody can overtake.
Permit::~Permit() {
  const std::lock_guard lock(gate_->mutex_);
  if (state_.load(std::memory_order_relaxed) == State::queued) {  // Relaxed: under the mutex.
    gate_->queue_.remove(position_);
    set(State::out);
  }
  if (!held()) return;
  if (gate_->queue_.empty()) {
    ++gate_->free_;
    return;
  }
  Permit& next = *gate_->queue_.pop();
  next.set(State::held);
  if (next.granted_) next.granted_();
}

void Permit::set(State state) noexcept {
  gate_->waiting_.store(gate_->queue_.size(), std::memory_order_relaxed);  // Relaxed: see waiting().
  state_.store(state, std::memory_order_release);                          // Release: see held().
}

bool Permit::when_granted(std::function<void()> granted) noexcept {
  const std::lock_guard lock(gate_->mutex_);
  if (state_.load(std::memory_order_relaxed) != State::queued) return false;  // Relaxed: under the mutex.
  granted_ = std::move(granted);
  return true;
}

bool Permit::withdraw() noexcept {
  const std::lock_guard lock(gate_->mutex_);
  if (state_.load(std::memory_order_relaxed) != State::queued) return false;  // Relaxed: under the mutex.
  gate_->queue_.remove(position_);
  set(State::out);
  return true;
}

}  // namespace cellflow::detail
