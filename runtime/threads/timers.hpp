#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <thread>

#include "runtime/threads/thread_group.hpp"

namespace cellflow::detail {

using Instant = std::chrono::steady_clock::time_point;

// Returns the time that is `delay` from now, or Instant::max() if that would overflow.
Instant instant_after(std::chrono::nanoseconds delay) noexcept;

// Works like changed.wait_until(lock, end), but may return early. Some standard libraries convert `end` to the system
// clock. A far time overflows there, and then their wait_until() returns at once, so that its caller spins.
inline void wait_a_day_at_most(std::condition_variable& changed, std::unique_lock<std::mutex>& lock, Instant end) {
  changed.wait_until(lock, std::min(end, std::chrono::steady_clock::now() + std::chrono::hours(24)));
}

class Timer;

// One thread that fires all of a Runtime's deadlines, timeouts and backoffs. It starts with the first Timer, and
// sleeps between them.
//
// Threads: any number. Every Timer must be destroyed before the Timers.
class Timers {
 public:
  Timers() = default;
  Timers(const Timers&) = delete;
  Timers& operator=(const Timers&) = delete;
  ~Timers();

  const ProcessMark& started() const noexcept { return threads_.started(); }

 private:
  friend class Timer;
  using Schedule = std::multimap<Instant, Timer*>;

  void work() noexcept;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::condition_variable fired_;
  Schedule schedule_;
  Instant waking_at_ = Instant::min();  // when the sleeping thread will wake up by itself
  const Timer* firing_ = nullptr;
  std::thread::id thread_;
  bool started_ = false;
  bool stopping_ = false;
  ThreadGroup threads_{"cellflow-timer"};
};

// Calls `action` at a time, unless it is cancelled first. The action must be quick, and must not throw.
class Timer {
 public:
  Timer(Timers& timers, Instant time, std::function<void()> action);
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;

  // Waits for the action if it is running. Afterwards, whatever the action uses may be destroyed.
  ~Timer();

  // Returns true if the action had not begun, and so never will.
  bool cancel() noexcept;

 private:
  friend class Timers;

  bool unschedule() noexcept;

  Timers& timers_;
  std::function<void()> action_;
  Timers::Schedule::iterator position_;
  bool scheduled_ = true;
};

}  // namespace cellflow::detail
