#pragma once

#include <functional>
#include <optional>
#include <stop_token>

#include "runtime/threads/async_semaphore.hpp"
#include "runtime/threads/join_counter.hpp"
#include "runtime/threads/timers.hpp"

namespace cellflow::detail {

// Lets a task wait without a thread. The task and what it waits for each arrive once, and the later one carries on:
// the task by going ahead, or the other by calling `resume`.
//
// Whatever returns true below means that the wait is over already. After false the task may be running on another
// thread, and must touch nothing.
//
// Threads: the task's, one at a time; wake() from any.
class AsyncWait {
 public:
  explicit AsyncWait(std::function<void()> resume) noexcept : resume_(std::move(resume)) {}

  // Both end early if `stop` is requested. `granted` is called under the AsyncSemaphore's mutex.
  bool wait_at(Permit& pass, const std::stop_token& stop, std::function<void()> granted = {}) noexcept;
  bool wait_until(Timers& timers, Instant time, const std::stop_token& stop);

  // For any other wait: begin(), see to it that wake() is called exactly once, and then fall_asleep().
  void begin() noexcept { arrivals_.reset(2); }
  void on_stop(const std::stop_token& stop, std::function<void()> action) noexcept {
    on_stop_.emplace(stop, std::move(action));
  }
  bool fall_asleep() noexcept { return arrivals_.arrive(); }
  void wake() noexcept {
    if (arrivals_.arrive()) resume_();
  }

  // After every wait. Once it returns, no other thread is inside what the wait had set up.
  void get_up() noexcept {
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

// The same for a thread that has to wait. Returns whether the Permit is held.
bool block_at(Permit& pass, const std::stop_token& stop = {}) noexcept;

}  // namespace cellflow::detail
