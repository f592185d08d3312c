#pragma once

#include <cellflow/detail/atomic.hpp>
#include <cstdint>

namespace cellflow::detail {

// Counts arrivals, and tells the last thread to arrive that it is the last. Whatever the others did before arriving
// happens before what the last one does next, so the last can carry on and nobody waits.
//
// Threads:  any number.
// Progress: wait-free.
class JoinCounter {
 public:
  // Relaxed: whatever hands the work to other threads publishes this too.
  void reset(std::uint32_t arrivals) noexcept { left_.store(arrivals, std::memory_order_relaxed); }

  // Only a thread that has yet to arrive may call this. Relaxed: that thread keeps the count above zero, and nothing
  // is published.
  void expect_another() noexcept { left_.fetch_add(1, std::memory_order_relaxed); }

  // The arrivals that are still to come. Relaxed: the number is only a hint.
  std::uint32_t expected() const noexcept { return left_.load(std::memory_order_relaxed); }

  // Returns true for the last arrival. Release publishes this thread's work, and acquire gives the last thread
  // everybody's.
  bool arrive() noexcept { return left_.fetch_sub(1, std::memory_order_acq_rel) == 1; }

 private:
  Atomic<std::uint32_t> left_{0};
};

}  // namespace cellflow::detail
