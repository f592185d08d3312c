#include "runtime/threads/timers.hpp"

#include <utility>

namespace cellflow::detail {

Instant instant_after(std::chrono::nanoseconds delay) noexcept {
  const Instant now = std::chrono::steady_clock::now();
  return delay < Instant::max() - now ? now + delay : Instant::max();
}

Timers::~Timers() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  changed_.notify_one();
}

void Timers::work() noexcept {
  std::unique_lock lock(mutex_);
  thread_ = std::this_thread::get_id();
  while (!stopping_) {
    const Instant next = schedule_.empty() ? Instant::max() : schedule_.begin()->first;
    if (next > std::chrono::steady_clock::now()) {
      waking_at_ = next;
      wait_a_day_at_most(changed_, lock, next);
      waking_at_ = Instant::min();
      continue;
    }
    Timer& timer = *schedule_.begin()->second;
    timer.unschedule();
    firing_ = &timer;
    lock.unlock();
    timer.action_();
    lock.lock();
    firing_ = nullptr;
    fired_.notify_all();
  }
}

Timer::Timer(Timers& timers, Instant time, std::function<void()> action) : timers_(timers), action_(std::move(action)) {
  const std::lock_guard lock(timers.mutex_);
  if (!timers.started_) timers.threads_.start([&timers] { timers.work(); });
  timers.started_ = true;
  position_ = timers.schedule_.emplace(time, this);
  // The thread is woken only if it would sleep past this timer. Most timers are cancelled, and then its sleep usually
  // ends early enough for the ones that follow.
  if (time < timers.waking_at_) timers.changed_.notify_one();
}

Timer::~Timer() {
  std::unique_lock lock(timers_.mutex_);
  if (unschedule()) return;
  if (timers_.thread_ == std::this_thread::get_id()) return;  // an action may destroy a Timer, even its own
  timers_.fired_.wait(lock, [&] { return timers_.firing_ != this; });
}

bool Timer::cancel() noexcept {
  const std::lock_guard lock(timers_.mutex_);
  return unschedule();
}

bool Timer::unschedule() noexcept {
  if (!scheduled_) return false;
  timers_.schedule_.erase(position_);
  scheduled_ = false;
  return true;
}

}  // namespace cellflow::detail
