#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "runtime/executor/ticks.hpp"

namespace cellflow::detail {

// Tells the steady clock's time at a third of its cost, for spans and for the latency of runs. A thread reads the real
// clock about every 100 us, and in between it adds what the CPU's counter has counted since. So an error is typically
// tens of nanoseconds, and does not grow. On one thread the time never goes back.
//
// Threads: any number, since each has a clock of its own.
class QuickClock {
 public:
  using Time = std::chrono::steady_clock::time_point;

  static Time now() noexcept {
    if constexpr (!ticks_are_quick) return std::chrono::steady_clock::now();
    static thread_local constinit QuickClock clock;
    return clock.read();
  }

 private:
  Time read() noexcept {
    const Ticks ticks = ticks_now() - set_at_ticks_;  // is huge if the counter has gone back
    const Time time = ticks < valid_for_ ? set_at_ + std::chrono::nanoseconds((ticks * rate_) >> rate_bits) : set();
    latest_ = std::max(latest_, time);
    return latest_;
  }

  // Returns the real clock's time, and sets this clock by it.
  Time set() noexcept;

  static constexpr unsigned rate_bits = 24;

  Ticks set_at_ticks_ = 0;
  Ticks valid_for_ = 0;
  std::uint64_t rate_ = 0;  // the nanoseconds in a tick, with rate_bits binary places
  Time set_at_{};
  Time latest_{};
};

}  // namespace cellflow::detail
