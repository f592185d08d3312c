#pragma once

#include <cellflow/trace_reader.hpp>
#include <cstdint>
#include <functional>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "trace/store/format.hpp"
#include "trace/store/histogram.hpp"

namespace cellflow::detail {

std::vector<TracedRun> find_runs(const Snapshot& snapshot, const RunFilter& filter);

// Everything that is stored about a run, except its spans. A StoredRun must not outlive its Snapshot.
struct StoredRun {
  struct Node {
    // Whether each span of the node is one unbroken stretch of work on its thread, so that no two such spans overlap on
    // one thread.
    bool holds_its_thread() const noexcept;

    NodeStats stats;
    Histogram durations{};  // empty if the writer stored none
    bool waits = false;
    std::int64_t extra_ns = 0;  // how much longer than its spans its tasks have run; negative if they had to wait
  };

  // One task's share in a loop that has forked.
  struct Part {
    std::uint32_t node;
    std::uint32_t thread;
    std::uint64_t span_id;  // that of the loop
    std::int64_t start_ns;  // since the run's start
    std::int64_t duration_ns;
  };

  static std::optional<StoredRun> find(const Snapshot& snapshot, std::int64_t id);
  static StoredRun need(const Snapshot& snapshot, std::int64_t id);

  // Whether every span's parent is stored.
  bool is_whole() const noexcept { return summary.duration_ns && summary.dropped_spans == 0; }

  // Returns the run's duration or, if the run has not ended, the time to its last span.
  std::int64_t elapsed_ns() const;

  void for_each_part(const std::function<void(const Part&)>& visit) const;

  Connection* connection;
  TracedRun summary;
  std::vector<Node> nodes{};  // the plan's nodes, and then any other nodes that have spans
  std::unordered_map<std::int64_t, std::uint32_t> by_name_id{};
  std::vector<std::pair<std::uint32_t, std::uint32_t>> edges{};
};

}  // namespace cellflow::detail
