#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cellflow/history.hpp>
#include <cellflow/stats.hpp>
#include <chrono>
#include <cstdint>

namespace cellflow::detail {

// A part of a Runtime's counts. RuntimeStats is the sum of all such parts.
//
// Threads:  any number read. Only one at a time writes, unless the Counters were made `shared`.
// Progress: wait-free. Every access is relaxed, since the counts publish nothing.
class Counters {
 public:
  Counters() noexcept = default;
  explicit Counters(bool shared) noexcept : shared_(shared) {}

  bool is_shared() const noexcept { return shared_; }

  void count_admitted() noexcept { add(in_flight_, 1); }
  void count_released() noexcept { add(in_flight_, UINT64_MAX); }
  void count_end(RunStatus status, std::chrono::nanoseconds time) noexcept {
    const auto nanoseconds = static_cast<std::uint64_t>(std::max<std::int64_t>(time.count(), 1));
    add(ended_[static_cast<std::size_t>(status)], 1);
    add(latency_[std::min<std::size_t>(std::bit_width((nanoseconds - 1) / 1000), LatencyHistogram::buckets - 1)], 1);
    add(total_ns_, nanoseconds);
  }
  void count_callback_error() noexcept { add(callback_errors_, 1); }

  // Counts the exception that is being handled as the refusal of a run.
  void count_refusal() noexcept;

  void add_to(RuntimeStats& stats) const noexcept;

 private:
  using Count = std::atomic<std::uint64_t>;

  void add(Count& count, std::uint64_t more) const noexcept {
    if (shared_) {
      count.fetch_add(more, std::memory_order_relaxed);
    } else {
      count.store(count.load(std::memory_order_relaxed) + more, std::memory_order_relaxed);
    }
  }

  bool shared_ = false;
  Count in_flight_{0};
  Count total_ns_{0};
  std::array<Count, 4> ended_{};  // by RunStatus
  std::array<Count, LatencyHistogram::buckets> latency_{};
  Count overloaded_{0};
  Count refused_{0};
  Count callback_errors_{0};
};

}  // namespace cellflow::detail
