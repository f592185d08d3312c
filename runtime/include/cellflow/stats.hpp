#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>

namespace cellflow {

// A histogram of how long runs took, from the call to the end, including the time that they waited.
struct LatencyHistogram {
  static constexpr std::size_t buckets = 32;

  // Returns the longest time in a bucket: 1 us, 2 us, 4 us and so on. The last bucket has no upper bound.
  static constexpr std::chrono::nanoseconds upper_bound(std::size_t bucket) noexcept {
    return bucket + 1 < buckets ? std::chrono::microseconds(std::int64_t{1} << bucket)
                                : std::chrono::nanoseconds::max();
  }

  // Returns the upper bound of the bucket in which a quantile such as 0.99 lies, or zero if there are no runs.
  std::chrono::nanoseconds quantile(double fraction) const noexcept;

  std::array<std::uint64_t, buckets> counts{};  // each run is counted in exactly one bucket
  std::chrono::nanoseconds total{0};
};

// A Runtime's counters. They are read one after another while runs continue, so they agree with each other only when
// the Runtime is idle.
struct RuntimeStats {
  // Runs that have ended, by status.
  std::uint64_t ok = 0;
  std::uint64_t failed = 0;
  std::uint64_t cancelled = 0;
  std::uint64_t paused = 0;
  LatencyHistogram latency{};

  std::uint64_t overloaded = 0;  // runs that were refused with Overloaded
  std::uint64_t refused = 0;     // runs that were refused with any other exception

  std::uint64_t in_flight = 0;
  std::uint64_t queued = 0;  // runs that wait to start because of Limits::max_in_flight

  std::uint64_t trace_backlog = 0;  // events that wait for the writer, counted in whole blocks of 512
  std::uint64_t dropped_spans = 0;
  std::uint64_t dropped_runs = 0;  // runs that have no row in the trace

  std::uint64_t callback_errors = 0;  // exceptions out of the callbacks of RunHandle::on_done()
};

}  // namespace cellflow
