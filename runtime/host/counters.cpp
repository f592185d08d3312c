#include "runtime/host/counters.hpp"

#include <cellflow/runtime.hpp>
#include <numeric>

namespace cellflow {

std::chrono::nanoseconds LatencyHistogram::quantile(double fraction) const noexcept {
  const std::uint64_t runs = std::accumulate(counts.begin(), counts.end(), std::uint64_t{0});
  std::uint64_t seen = 0;
  for (std::size_t bucket = 0; bucket < buckets; ++bucket) {
    seen += counts[bucket];
    if (seen != 0 && (seen == runs || static_cast<double>(seen) >= fraction * static_cast<double>(runs)))
      return upper_bound(bucket);
  }
  return {};
}

namespace detail {

void Counters::count_refusal() noexcept {
  try {
    throw;
  } catch (const Overloaded&) {
    add(overloaded_, 1);
  } catch (...) {
    add(refused_, 1);
  }
}

void Counters::add_to(RuntimeStats& stats) const noexcept {
  const auto read = [](const Count& count) { return count.load(std::memory_order_relaxed); };
  const auto ended = [&](RunStatus status) { return read(ended_[static_cast<std::size_t>(status)]); };
  stats.ok += ended(RunStatus::ok);
  stats.failed += ended(RunStatus::failed);
  stats.cancelled += ended(RunStatus::cancelled);
  stats.paused += ended(RunStatus::paused);
  for (std::size_t bucket = 0; bucket < LatencyHistogram::buckets; ++bucket)
    stats.latency.counts[bucket] += read(latency_[bucket]);
  stats.latency.total =
      std::chrono::nanoseconds(static_cast<std::uint64_t>(stats.latency.total.count()) + read(total_ns_));
  stats.overloaded += read(overloaded_);
  stats.refused += read(refused_);
  stats.in_flight += read(in_flight_);
  stats.callback_errors += read(callback_errors_);
}

}  // namespace detail
}  // namespace cellflow
