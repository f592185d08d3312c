#pragma once

#include <bitset>
#include <cellflow/detail/tile.hpp>
#include <cstdint>
#include <vector>

#include "runtime/executor/quick_clock.hpp"
#include "runtime/executor/task_runner.hpp"
#include "runtime/graph/tile_memory.hpp"
#include "runtime/nodes/active_run.hpp"

namespace cellflow::detail {

using RowFlags = std::bitset<most_tile_rows>;

// Notes which rows of a pure tile each node has run on, and for how long, for a run that traces totals.
//
// Threads: one at a time.
class TileTally {
 public:
  void clear() noexcept { steps_.clear(); }

  // The node began on `rows` at `start`, and has just finished. The note is valid until `memory` is cleared.
  void note(std::uint32_t node, Rows rows, QuickClock::Time start, TileMemory& memory);

  // Adds the executions to the run's totals. It leaves out those of the rows in `left`, which will run again.
  void add_to_trace(const SpanOutput& spans, TaskRunner& runner, const RowFlags& left);

 private:
  struct TimedStep {
    std::uint32_t node;
    Rows rows;
    std::int64_t ns;
  };

  std::vector<TimedStep> steps_;
};

}  // namespace cellflow::detail
