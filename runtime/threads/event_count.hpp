#pragma once

#include <cellflow/detail/atomic.hpp>
#include <chrono>
#include <cstdint>

namespace cellflow::detail {

// Lets threads sleep until a condition holds, as a condition variable does, but with no mutex. One thread makes the
// condition true and then calls notify(). Another calls wait_until() with a function that tests the condition.
//
// The write to the condition and the test must both be sequentially consistent, as is every access here. Then either
// the waiter's last test sees the write, or notify() sees the waiter, and so no wake-up is lost.
//
// Threads:  any number. The object must outlive each call of notify(), even if the waiter has gone on by then.
// Progress: notify() is lock-free. It writes nothing if no thread waits, and enters the kernel only if one sleeps.
class EventCount {
 public:
  using Clock = std::chrono::steady_clock;

  // Whether a waiter first stays awake for a moment. That pays if the condition is likely to hold within microseconds.
  enum class Wait : std::uint8_t { watch_first, sleep_at_once };

  // Wakes every waiter, and returns whether there was one. If so, that thread's wait_until() has not yet returned, and
  // will test its condition after this call began.
  bool notify() noexcept {
    const std::uint32_t word = word_.load(std::memory_order_seq_cst);
    return (word & has_waiter) != 0 && end_round(word);
  }

  // Returns true once `ready` has, or false at the time `end`. `ready` must only look, and change nothing.
  template <class Ready>
  bool wait_until(Ready ready, Wait how, Clock::time_point end = Clock::time_point::max()) noexcept {
    while (!ready()) {
      if (end != Clock::time_point::max() && Clock::now() >= end) return false;
      const std::uint32_t round = word_.fetch_or(has_waiter, std::memory_order_seq_cst) | has_waiter;
      if (!ready()) wait_for_end_of(round, how, end);
      end_round(round);  // so that notify() does not count on a thread that has left
    }
    return true;
  }

 private:
  // The word holds these two flags, and above them the number of the round. Ending a round clears the flags.
  static constexpr std::uint32_t has_waiter = 1;
  static constexpr std::uint32_t has_sleeper = 2;
  static constexpr std::uint32_t flags = has_waiter | has_sleeper;

  // Returns false if another thread has ended the round already.
  bool end_round(std::uint32_t round) noexcept;
  void wait_for_end_of(std::uint32_t round, Wait how, Clock::time_point end) noexcept;

  Atomic<std::uint32_t> word_{0};
};

}  // namespace cellflow::detail
