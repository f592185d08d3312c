#pragma once

#include <atomic>
#include <cellflow/collected.hpp>
#include <cellflow/value.hpp>
#include <chrono>
#include <deque>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "runtime/graph/chunk_ends.hpp"
#include "runtime/mpi/messages.hpp"

namespace cellflow::detail {

// A work unit that this rank has started. It is the two ends of a stream whose only chunk is the unit's records.
class RunningUnit final : public ChunkEnds {
 public:
  using Clock = std::chrono::steady_clock;

  RunningUnit(std::string message, FormatSet& formats);

  std::unique_ptr<ItemChunk> read(const std::stop_token& stop) override;
  void flush(const std::stop_token& /*stop*/) override {}

  // Keeps the records that have not started from starting. Any thread may call it.
  // Relaxed: the flag is only a hint, and publishes no data.
  void recall() noexcept { recalled_.store(true, std::memory_order_relaxed); }

  const WorkUnit& unit() const noexcept { return unit_; }
  Clock::time_point start() const noexcept { return start_; }

  // Must not be called before the run has ended.
  std::vector<Outcome<Value>> take_results() noexcept { return std::move(results_); }

 private:
  class Records;
  class Results;

  const Clock::time_point start_ = Clock::now();
  const std::string bytes_;  // the records point into these three
  std::deque<std::string> texts_;
  std::deque<InputSource> sources_;
  WorkUnit unit_;
  std::atomic<bool> recalled_{false};
  bool is_read_ = false;
  std::vector<Outcome<Value>> results_;
  std::size_t result_bytes_ = 0;
};

}  // namespace cellflow::detail
