#pragma once

#include <functional>
#include <optional>
#include <stop_token>
#include <utility>

#include "runtime/threads/async_semaphore.hpp"
#include "runtime/threads/join_counter.hpp"
#include "runtime/threads/timers.hpp"

namespace cellflow::detail {

// Lets a task wait without holding a thread. The task calls suspend() and the event that it waits for calls wake(), in
// either order, and whichever comes second continues the task. If that is suspend(), it returns true and the task
// simply goes on. If it is wake(), it calls `resume`.
//
// The functions that return a bool all mean the same by it. True means that the wait is over already. After false, the
// task may already be running on another thread, so the caller must return without touching it.
//
// Threads: the task's threads, one at a time. Any thread may call wake().
class AsyncWait {
 public:
  explicit AsyncWait(std::function<void()> resume) noexcept : resume_(std::move(resume)) {}

  // Both of these waits end early if `stop` is requested. `granted` is called under the semaphore's mutex.
  bool wait_for(Permit& permit, const std::stop_token& stop, std::function<void()> granted = {}) noexcept;
  bool wait_until(Timers& timers, Instant time, const std::stop_token& stop);

  // To wait for any other event, call begin(), arrange for wake() to be called exactly once, and then call suspend().
  void begin() noexcept { arrivals_.reset(2); }
  bool suspend() noexcept { return arrivals_.arrive(); }
  void wake() noexcept {
    if (arrivals_.arrive()) resume_();
  }

  // Calls `action` if stop is requested before end().
  void on_stop(const std::stop_token& stop, std::function<void()> action) noexcept {
    on_stop_.emplace(stop, std::move(action));
  }

  // Must follow every wait. Once it returns, no other thread is inside a callback that the wait had set up.
  void end() noexcept {
    on_stop_.reset();
    timer_.reset();
  }

 private:
  std::function<void()> resume_;
  std::function<void()> granted_;
  JoinCounter arrivals_;
  std::optional<Timer> timer_;
  std::optional<std::stop_callback<std::function<void()>>> on_stop_;
};

// Blocks this thread until the Permit is held or stop is requested, and returns whether the Permit is held.
bool block_until_held(Permit& permit, const std::stop_token& stop = {}) noexcept;

}  // namespace cellflow::detail
