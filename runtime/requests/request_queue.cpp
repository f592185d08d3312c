#include "runtime/requests/request_queue.hpp"

#include <algorithm>
#include <utility>

#include "runtime/requests/rate_limiter.hpp"

namespace cellflow::detail {
namespace {

// Nothing tells the queue that a waiter has been cut off, so it looks this often.
constexpr std::chrono::milliseconds longest_sleep{250};

}  // namespace

// A stop that comes before the check under the mutex is seen by that check, and a later one finds the position.
void RequestQueue::submit(const std::shared_ptr<Waiter>& waiter) {
  if (!waiter->on_stop_) {
    waiter->queue_ = shared_from_this();
    waiter->on_stop_.emplace(waiter->stop_, [this, &stopped = *waiter] { withdraw(stopped); });
  }
  const Instant now = std::chrono::steady_clock::now();
  Lock lock(mutex_);
  if (is_closed_ || waiter->stop_.stop_requested()) return;
  if (waiting_.empty()) gathering_since_ = now;
  waiter->arrival_ = now;
  waiter->position_ = waiting_.push(waiter, waiter->owner_, waiter->is_urgent_);
  send_what_is_ready(lock);
}

void RequestQueue::withdraw(Waiter& waiter) noexcept {
  std::shared_ptr<RequestQueue> alive;  // These two are declared first, so that they are destroyed after the lock.
  std::shared_ptr<Waiter> removed;
  const Lock lock(mutex_);
  if (!waiter.position_) return;
  alive = waiter.queue_;
  removed = waiting_.remove(*waiter.position_);
  waiter.position_.reset();
}

void RequestQueue::free_place(RequestQueue* queue) noexcept {
  std::shared_ptr<RequestQueue> alive;  // declared first, so that it is destroyed after the lock
  Lock lock(queue->mutex_);
  alive = queue->self_;
  --queue->taken_places_;
  if (queue->taken_places_ == 0) queue->self_.reset();
  queue->send_what_is_ready(lock);
}

void RequestQueue::close() noexcept {
  Lock lock(mutex_);
  is_closed_ = true;
  sender_left_.wait(lock, [&] { return !has_sender_; });
  lock.unlock();
  timer_.reset();
}

std::shared_ptr<Waiter> RequestQueue::pop() noexcept {
  std::shared_ptr<Waiter> first = waiting_.pop();
  first->position_.reset();
  return first;
}

void RequestQueue::send_what_is_ready(Lock& lock) noexcept {
  has_changed_ = true;
  if (has_sender_) return;
  has_sender_ = true;
  while (std::exchange(has_changed_, false) && !is_closed_) {
    try {
      if (take_one_step(lock)) has_changed_ = true;
    } catch (...) {
      if (!lock) lock.lock();
      if (!waiting_.empty()) turn_away_first(lock, std::current_exception());
      has_changed_ = true;
    }
  }
  has_sender_ = false;
  if (is_closed_) sender_left_.notify_all();
}

// Returns whether anything has left the queue.
bool RequestQueue::take_one_step(Lock& lock) {
  if (waiting_.empty()) return false;
  if (waiting_.front()->is_cut_off()) {
    turn_away_first(lock, nullptr);
    return true;
  }
  if (taken_places_ == route_.concurrency) return false;
  const Instant now = std::chrono::steady_clock::now();
  const std::chrono::nanoseconds wait_left = route_.batch_wait - (now - gathering_since_);
  Instant start = now;
  if (waiting_.size() < route_.batch_size && wait_left.count() > 0) {
    start += std::min<std::chrono::nanoseconds>(wait_left, longest_sleep);
  } else if (route_.limiter) {
    start = std::min(route_.limiter->try_start(now), now + longest_sleep);
  }
  if (start != now) {
    look_again_at(lock, start, now);
    return false;
  }
  send_first_group(lock);
  return true;
}

void RequestQueue::turn_away_first(Lock& lock, const std::exception_ptr& error) noexcept {
  std::shared_ptr<Waiter> first = pop();
  lock.unlock();
  first->turn_away(error);
  first.reset();
  lock.lock();
}

void RequestQueue::send_first_group(Lock& lock) {
  Waiter::Group group(std::min(waiting_.size(), route_.batch_size));
  for (std::shared_ptr<Waiter>& waiter : group) waiter = pop();
  if (!waiting_.empty()) gathering_since_ = waiting_.front()->arrival_;
  std::shared_ptr<Waiter> first = group.front();
  if (taken_places_ == 0) self_ = first->queue_;
  ++taken_places_;
  lock.unlock();
  first->depart(std::move(group), Waiter::Place(this, free_place));
  first.reset();
  lock.lock();
}

// Replacing the Timer waits for its action, which takes the mutex.
void RequestQueue::look_again_at(Lock& lock, Instant time, Instant now) {
  if (timer_ && timer_time_ > now && timer_time_ <= time) return;
  lock.unlock();
  timer_.emplace(timers_, time, [this] {
    Lock own_lock(mutex_);
    send_what_is_ready(own_lock);
  });
  timer_time_ = time;
  lock.lock();
}

std::shared_ptr<RequestQueue> RequestQueues::of(const std::shared_ptr<const Route>& route, std::size_t threads) {
  const std::lock_guard lock(mutex_);
  if (const auto found = queues_.find(route); found != queues_.end()) return found->second;
  // The queues of plans that are gone are dropped here. They are empty, since a waiter keeps its plan alive.
  std::erase_if(queues_, [](const auto& entry) {
    const bool is_unused = entry.first.expired();
    if (is_unused) entry.second->close();
    return is_unused;
  });
  Route own = *route;
  if (own.concurrency == 0) own.concurrency = threads;
  return queues_.emplace(route, std::make_shared<RequestQueue>(std::move(own), timers_, pool_)).first->second;
}

void RequestQueues::close() noexcept {
  const std::lock_guard lock(mutex_);
  for (const auto& entry : queues_) entry.second->close();
}

}  // namespace cellflow::detail
