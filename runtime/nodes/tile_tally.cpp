#include "runtime/nodes/tile_tally.hpp"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <iterator>
#include <utility>

namespace cellflow::detail {

void TileTally::note(std::uint32_t node, Rows rows, QuickClock::Time start, TileMemory& memory) {
  const std::chrono::nanoseconds time = QuickClock::now() - start;
  auto* const copy = reinterpret_cast<TileRow*>(memory.bytes(rows.size_bytes()));
  std::ranges::copy(rows, copy);
  steps_.push_back({.node = node, .rows = {copy, rows.size()}, .ns = time.count()});
}

// A node inside a loop has a step for each round, and gets one tally for them all.
void TileTally::add_to_trace(const SpanOutput& spans, TaskRunner& runner, const RowFlags& left) {
  std::ranges::sort(steps_, {}, &TimedStep::node);
  std::int64_t executions = 0;
  std::int64_t ns = 0;
  for (auto step = steps_.begin(); step != steps_.end(); ++step) {
    std::int64_t counted = std::ssize(step->rows);
    if (left.any()) counted -= std::ranges::count_if(step->rows, [&](std::size_t row) { return left[row]; });
    executions += counted;
    ns += step->ns * counted / std::ssize(step->rows);
    const bool node_goes_on = step + 1 != steps_.end() && step[1].node == step->node;
    if (node_goes_on || executions == 0) continue;
    TraceEvent tally{.duration_ns = std::exchange(ns, 0), .node = step->node};
    tally.make_tally(static_cast<std::uint64_t>(std::exchange(executions, 0)));
    spans.trace.add(runner.trace_buffer(), runner.thread(), std::move(tally));
  }
}

}  // namespace cellflow::detail
