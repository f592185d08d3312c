#include "runtime/threads/async_wait.hpp"

#include "runtime/threads/thread_scope.hpp"

namespace cellflow::detail {

bool AsyncWait::wait_at(Permit& pass, const std::stop_token& stop, std::function<void()> granted) noexcept {
  begin();
  granted_ = std::move(granted);
  const bool queued = pass.when_granted([this] {
    if (granted_) granted_();
    wake();
  });
  if (!queued) return true;
  on_stop(stop, [this, &pass] {
    if (pass.withdraw()) wake();
  });
  return fall_asleep();
}

bool AsyncWait::wait_until(Timers& timers, Instant time, const std::stop_token& stop) {
  begin();
  on_stop(stop, [this, &timer = timer_.emplace(timers, time, [this] { wake(); })] {
    if (timer.cancel()) wake();
  });
  return fall_asleep();
}

bool block_at(Permit& pass, const std::stop_token& stop) noexcept {
  struct {
    std::mutex mutex;
    std::condition_variable changed;
    bool woken = false;
  } bed;
  AsyncWait sleeper([&bed] {
    const std::lock_guard lock(bed.mutex);
    bed.woken = true;
    bed.changed.notify_one();
  });
  if (!sleeper.wait_at(pass, stop)) {
    std::unique_lock lock(bed.mutex);
    wait_with_cover(lock, bed.changed, [&] { return bed.woken; });
  }
  return pass.held();
}

}  // namespace cellflow::detail
