#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>

namespace cellflow {

// How long runs took, from the call to the end, waiting included.
struct LatencyHistogram {
  static constexpr std::size_t buckets = 32;

  // The longest time in a bucket: 1 us, 2 us, 4 us and so on. The last bucket has no end.
  static constexpr std::chrono::nanoseconds upper_bound(std::size_t bucket) noexcept {
    return bucket + 1 < buckets ? std::chrono::microseconds(std::int64_t{1} << bucket)
                                : std::chrono::nanoseconds::max();
  }

  // The upper bound of the bucket that holds this fraction of the runs, such as 0.99; or zero if there are none.
  std::chrono::nanoseconds quantile(double fraction) const noexcept;

  std::array<std::uint64_t, buckets> counts{};  // each run is in one
  std::chrono::nanoseconds total{0};
};

// A Runtime's counters. They are read one after another while runs go on, so together they are exact only at rest.
struct RuntimeStats {
  // Runs that have ended, by status.
  std::uint64_t ok = 0;
  std::uint64_t failed = 0;
  std::uint64_t cancelled = 0;
  std::uint64_t paused = 0;
  LatencyHistogram latency{};

  std::uint64_t overloaded = 0;  // runs that were refused with Overloaded
  std::uint64_t refused = 0;     // and with any other exception

  std::uint64_t in_flight = 0;
  std::uint64_t queued = 0;  // for a place under Limits::max_in_flight

  std::uint64_t trace_backlog = 0;  // records that wait for the writer, counted in whole blocks of 512
  std::uint64_t dropped_spans = 0;
  std::uint64_t dropped_runs = 0;  // that have no row in the trace

  std::uint64_t callback_errors = 0;  // exceptions out of the callbacks of RunHandle::on_done()
};

}  // namespace cellflow
