#include "runtime/threads/async_wait.hpp"

#include <condition_variable>
#include <mutex>

#include "runtime/threads/thread_scope.hpp"

namespace cellflow::detail {

bool AsyncWait::wait_for(Permit& permit, const std::stop_token& stop, std::function<void()> granted) noexcept {
  begin();
  granted_ = std::move(granted);
  const bool queued = permit.when_granted([this] {
    if (granted_) granted_();
    wake();
  });
  if (!queued) return true;
  on_stop(stop, [this, &permit] {
    if (permit.withdraw()) wake();
  });
  return suspend();
}

bool AsyncWait::wait_until(Timers& timers, Instant time, const std::stop_token& stop) {
  begin();
  Timer& timer = timer_.emplace(timers, time, [this] { wake(); });
  on_stop(stop, [this, &timer] {
    if (timer.cancel()) wake();
  });
  return suspend();
}

bool block_until_held(Permit& permit, const std::stop_token& stop) noexcept {
  // One object, so that the callback is small enough for a std::function to hold it without allocating.
  struct {
    std::mutex mutex;
    std::condition_variable changed;
    bool woken = false;
  } event;
  AsyncWait wait([&event] {
    const std::lock_guard lock(event.mutex);
    event.woken = true;
    event.changed.notify_one();
  });
  const auto wait_until = [&event](Instant end) {
    std::unique_lock lock(event.mutex);
    while (!event.woken && std::chrono::steady_clock::now() < end) wait_a_day_at_most(event.changed, lock, end);
    return event.woken;
  };
  if (!wait.wait_for(permit, stop)) wait_and_report_stall(wait_until);
  return permit.held();
}

}  // namespace cellflow::detail
