// The statistics come from the totals that the writer keeps, so a large run that has ended costs no more to summarise
// than a small one.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <numeric>
#include <string>
#include <string_view>
#include <vector>

#include "trace/inspect/queries.hpp"
#include "trace/store/saturating.hpp"
#include "trace/store/span_scanner.hpp"

namespace cellflow::detail {
namespace {

using Indices = std::vector<std::uint32_t>;

void add_percentiles(const StoredRun& run, std::vector<NodeStats>& nodes) {
  const auto lacks_histogram = [](const StoredRun::Node& node) {
    return node.stats.spans > 1 && node.durations.counts().empty();
  };
  std::vector<Histogram> counted;
  if (std::ranges::any_of(run.nodes, lacks_histogram)) {
    counted.resize(nodes.size());
    SpanScanner(run).scan({}, [&](const RawSpan& span) { counted[span.node].add(span.duration_ns); });
  }
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    NodeStats& node = nodes[i];
    const auto percentile = [&](std::uint64_t percent) {
      const std::uint64_t rank = ((node.spans * percent) + 99) / 100;
      if (rank == node.spans) return node.max_ns;
      const Histogram& durations = counted.empty() ? run.nodes[i].durations : counted[i];
      return std::min(node.max_ns, durations.at_rank(rank));
    };
    node.p50_ns = percentile(50);
    node.p99_ns = percentile(99);
  }
}

// Returns how many times the node was executed. Its retries are part of those executions.
std::int64_t executions_of(const NodeStats& node) noexcept {
  return static_cast<std::int64_t>(std::clamp<std::uint64_t>(node.spans - node.retries, 1, INT64_MAX));
}

// Returns each node's total time, but no more than threads have worked in it: the rest was a wait for a busy thread.
// A node comes before those inside it.
std::vector<std::int64_t> needed_times(const StoredRun& run, const std::vector<NodeStats>& nodes) {
  std::vector<std::int64_t> times(nodes.size());
  std::map<std::string_view, std::int64_t> work_inside;
  for (std::size_t i = nodes.size(); i-- > 0;) {
    const NodeStats& node = nodes[i];
    if (node.spans == 0) continue;
    const std::int64_t work_ns = saturating_sum(node.self_ns, work_inside[node.node]);
    work_inside[node.parent] = saturating_sum(work_inside[node.parent], work_ns);
    times[i] = run.nodes[i].waits ? node.total_ns : std::min(node.total_ns, work_ns);
  }
  return times;
}

// Finds the longest chains of dependent nodes, by visiting the plan's nodes in topological order.
class CriticalPath {
 public:
  CriticalPath(const StoredRun& run, const std::vector<std::int64_t>& times)
      : run_(run), length_(run.nodes.size()), before_(run.nodes.size()) {
    std::iota(before_.begin(), before_.end(), 0U);
    std::vector<Indices> successors(run.nodes.size());
    Indices waiting_for(run.nodes.size());
    for (const auto& [from, to] : run.edges) {
      successors[from].push_back(to);
      ++waiting_for[to];
    }
    Indices ready;
    for (std::uint32_t node = 0; node < run.nodes.size(); ++node) {
      if (waiting_for[node] == 0) ready.push_back(node);
      const NodeStats& stats = run.nodes[node].stats;
      if (stats.spans != 0 && stats.node != stats.parent) inside_[stats.parent].push_back(node);
    }
    for (std::size_t next = 0; next < ready.size(); ++next) {
      const std::uint32_t node = ready[next];
      // A nested node is weighted by its total time, so that an arm that is seldom taken counts for little.
      const NodeStats& stats = run.nodes[node].stats;
      length_[node] = saturating_sum(
          length_[node], stats.parent == run.summary.workflow ? times[node] / executions_of(stats) : times[node]);
      for (const std::uint32_t successor : successors[node]) {
        if (length_[node] > length_[successor]) {
          length_[successor] = length_[node];
          before_[successor] = node;
        }
        --waiting_for[successor];
        if (waiting_for[successor] == 0) ready.push_back(successor);
      }
    }
  }

  // Appends to `path` the longest chain directly inside `parent`, and recursively the chains inside that chain's nodes.
  // Returns the length of the outer chain.
  std::int64_t follow(const std::string& parent, std::vector<std::string>& path) {
    const auto taken = inside_.extract(parent);
    if (!taken) return 0;
    Indices chain{*std::ranges::max_element(taken.mapped(), {}, [&](std::uint32_t node) { return length_[node]; })};
    while (before_[chain.back()] != chain.back()) chain.push_back(before_[chain.back()]);
    std::ranges::reverse(chain);
    for (const std::uint32_t node : chain) {
      const NodeStats& stats = run_.nodes[node].stats;
      if (stats.spans != 0) path.push_back(stats.node);
      follow(stats.node, path);
    }
    return length_[chain.back()];
  }

 private:
  const StoredRun& run_;
  std::vector<std::int64_t> length_;  // for each node, the length of the longest chain that ends with it
  Indices before_;                    // each node's predecessor in that chain, or the node itself if it is first
  std::map<std::string, Indices> inside_;
};

}  // namespace

RunStats stats_of(const StoredRun& run) {
  RunStats stats{.run = run.summary, .elapsed_ns = run.elapsed_ns()};
  std::map<std::string_view, std::int64_t> time_inside;
  for (const StoredRun::Node& node : run.nodes) {
    stats.nodes.push_back(node.stats);
    if (node.stats.spans == 0) continue;
    time_inside[node.stats.parent] = saturating_sum(time_inside[node.stats.parent], node.stats.total_ns);
  }
  add_percentiles(run, stats.nodes);
  for (std::size_t i = 0; i < stats.nodes.size(); ++i) {
    NodeStats& node = stats.nodes[i];
    const auto inner = time_inside.find(node.node);
    const std::int64_t inside_ns = inner == time_inside.end() ? 0 : std::max<std::int64_t>(inner->second, 0);
    const std::int64_t worked_ns = saturating_sum(node.total_ns, run.nodes[i].extra_ns);
    // What a node that can wait spends outside the nodes inside it is mostly a wait for their turn.
    const bool only_waits = run.nodes[i].waits && inner != time_inside.end();
    node.self_ns = worked_ns > inside_ns && !only_waits ? worked_ns - inside_ns : 0;
    if (!run.nodes[i].waits) stats.work_ns = saturating_sum(stats.work_ns, node.self_ns);
    if (run.nodes[i].waits && inner == time_inside.end())
      stats.waiting_ns = saturating_sum(stats.waiting_ns, node.self_ns);
  }
  const std::vector<std::int64_t> times = needed_times(run, stats.nodes);
  std::erase_if(stats.nodes, [](const NodeStats& node) { return node.spans == 0; });

  const double capacity = static_cast<double>(stats.elapsed_ns) * static_cast<double>(run.summary.threads);
  stats.efficiency = capacity > 0 ? std::min(1.0, static_cast<double>(stats.work_ns) / capacity) : 0;
  stats.critical_path_ns = CriticalPath(run, times).follow(run.summary.workflow, stats.critical_path);
  return stats;
}

}  // namespace cellflow::detail
