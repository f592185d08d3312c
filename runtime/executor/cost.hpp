// Each thread measures the work that it runs, so that tasks can decide where a fork pays. The executor only stores
// these numbers. It does not know what they mean, and no result depends on them.
#pragma once

#include <atomic>
#include <cstdint>

namespace cellflow::detail {

// One measurement. Zero means that nothing is known yet.
//
// Threads: its own thread reads it, and whichever thread finishes the measured work writes it. Every access is
//          relaxed, since a lost or late update costs time and nothing else.
class Cost {
 public:
  std::uint32_t get() const noexcept { return word_.load(std::memory_order_relaxed); }

  void set(std::uint32_t word) noexcept {
    if (word != get()) word_.store(word, std::memory_order_relaxed);  // an unchanged cache line stays shared
  }

 private:
  std::atomic<std::uint32_t> word_{0};
};

// Describes the Costs of one plan. Each thread that works on the plan makes a table of its own of this size, and drops
// it some time after this object is destroyed.
struct CostTable {
  std::uint64_t id = 0;  // never reused in the process, and never 0
  std::uint32_t size = 0;
};

}  // namespace cellflow::detail
