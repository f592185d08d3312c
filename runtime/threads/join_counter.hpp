#pragma once

#include <cellflow/detail/atomic.hpp>
#include <cstdint>

namespace cellflow::detail {

// Counts arrivals, and tells the last one that it is. Whatever the others did before arriving happens before what
// the last one does next, so the last can carry on and nobody waits.
//
// Threads:  any number.
// Progress: wait-free.
class JoinCounter {
 public:
  // Relaxed: whatever hands the work to other threads publishes this too.
  void reset(std::uint32_t arrivals) noexcept { left_.store(arrivals, std::memory_order_relaxed); }

  // Only by a thread that has yet to arrive. Relaxed: that keeps the count above zero, and nothing is published.
  void expect_another() noexcept { left_.fetch_add(1, std::memory_order_relaxed); }

  // Relaxed: a hint.
  std::uint32_t expected() const noexcept { return left_.load(std::memory_order_relaxed); }

  // Release publishes this thread's work; acquire gives the last one everybody's.
  bool arrive() noexcept { return left_.fetch_sub(1, std::memory_order_acq_rel) == 1; }

 private:
  Atomic<std::uint32_t> left_{0};
};

}  // namespace cellflow::detail
