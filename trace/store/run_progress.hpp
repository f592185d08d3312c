#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "trace/store/histogram.hpp"
#include "trace/store/plan_table.hpp"
#include "trace/store/trace_event.hpp"

namespace cellflow::detail {

// What the writer keeps about a run until its end is committed.
struct RunProgress {
  // One row of the node_totals view.
  struct Totals {
    void add(const TraceEvent& span);

    std::int64_t name_id = 0;
    std::uint64_t spans = 0;
    std::uint64_t failures = 0;
    std::int64_t total_ns = 0;
    std::int64_t max_ns = 0;
    std::int64_t prompt_tokens = 0;
    std::int64_t completion_tokens = 0;
    double cost = 0;
    std::uint64_t retries = 0;
    std::uint64_t cache_hits = 0;
    std::int64_t extra_ns = 0;  // what the parts and corrections add up to
    Histogram durations{};      // empty until the second span, so that a small run allocates nothing
  };

  // Adds the span to the totals, and returns the id of its name.
  std::int64_t count(const TraceEvent& span, PlanTable& plans);

  Totals& totals_of(const TraceEvent& span, PlanTable& plans);
  std::string totals_json() const;

  std::shared_ptr<const StoredPlan> plan;
  std::vector<Totals> totals;                                          // by node
  std::map<std::pair<std::string, std::string>, std::size_t> by_name;  // indices into `totals`, for a run with no plan
  std::uint64_t spans = 0;                                             // those that are stored
  bool has_tallies = false;
  bool has_row = false;
  bool changed = false;  // whether the run is in the list of rows to write
  bool closing = false;  // whether the run's end and all of its spans have been consumed
};

}  // namespace cellflow::detail
