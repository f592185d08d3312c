// `cellflow stats`.
#include <algorithm>
#include <cellflow/value.hpp>
#include <cstddef>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "runtime/cli/inspect_commands.hpp"
#include "runtime/cli/layout.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

Value to_json(const RunStats& stats) {
  List nodes;
  for (const NodeStats& node : stats.nodes) {
    nodes.emplace_back(Map{{"node", node.node},
                           {"parent", or_null(node.parent)},
                           {"kind", or_null(node.kind)},
                           {"spans", node.spans},
                           {"failures", node.failures},
                           {"retries", node.retries},
                           {"total_ns", node.total_ns},
                           {"self_ns", node.self_ns},
                           {"p50_ns", node.p50_ns},
                           {"p99_ns", node.p99_ns},
                           {"max_ns", node.max_ns},
                           {"prompt_tokens", node.prompt_tokens},
                           {"completion_tokens", node.completion_tokens},
                           {"cost", node.cost},
                           {"cache_hits", node.cache_hits}});
  }
  return Map{{"run", detail::to_json(stats.run)},
             {"elapsed_ns", stats.elapsed_ns},
             {"work_ns", stats.work_ns},
             {"waiting_ns", stats.waiting_ns},
             {"efficiency", stats.efficiency},
             {"critical_path", Value::of(stats.critical_path)},
             {"critical_path_ns", stats.critical_path_ns},
             {"nodes", std::move(nodes)}};
}

// The node that took most time by itself comes first.
std::string node_table(std::vector<NodeStats> nodes) {
  std::ranges::stable_sort(nodes, std::greater(), &NodeStats::self_ns);
  const bool has_usage = std::ranges::any_of(nodes, [](const NodeStats& node) {
    return node.prompt_tokens != 0 || node.completion_tokens != 0 || node.cost != 0;
  });
  std::vector<std::vector<std::string>> rows{{"node", "kind", "spans", "failures", "retries", "total", "self", "p50",
                                              "p99", "max", "tokens in", "tokens out", "cost"}};
  for (const NodeStats& node : nodes) {
    rows.push_back({printable(node.node, 200), printable(node.kind), count_text(node.spans), count_text(node.failures),
                    count_text(node.retries), duration_text(node.total_ns), duration_text(node.self_ns),
                    duration_text(node.p50_ns), duration_text(node.p99_ns), duration_text(node.max_ns),
                    std::to_string(node.prompt_tokens), std::to_string(node.completion_tokens),
                    fixed_text(node.cost, 4)});
  }
  if (!has_usage) {
    // The last three columns are the tokens and the cost.
    for (std::vector<std::string>& row : rows) row.resize(row.size() - 3);
  }
  if (std::ranges::any_of(nodes, &NodeStats::cache_hits)) {
    rows[0].emplace_back("cache hits");
    for (std::size_t i = 0; i < nodes.size(); ++i) rows[i + 1].push_back(count_text(nodes[i].cache_hits));
  }
  return table("<<>>>>>>>>>>>>", rows);
}

std::string path_lines(const RunStats& stats) {
  constexpr std::size_t most = 30;
  if (stats.critical_path.empty()) return "critical path: not known, since no node at the top has ended\n";
  std::string text = "critical path: " + duration_text(stats.critical_path_ns) + ", by mean times\n";
  for (std::size_t i = 0; i < std::min(most, stats.critical_path.size()); ++i)
    text += "  " + printable(stats.critical_path[i], 200) + '\n';
  if (stats.critical_path.size() > most)
    text += "  ... and " + count_text(stats.critical_path.size() - most) + " more\n";
  return text;
}

}  // namespace

std::string stats_command(const InspectFlags& flags) {
  const TraceReader trace(flags.database);
  const RunStats stats = trace.stats(chosen_run(trace, flags).id);
  if (flags.json) return to_json(stats).to_json() + '\n';
  std::string text = heading(stats.run);
  if (stats.nodes.empty()) return text;
  text += '\n' + node_table(stats.nodes) + '\n';
  if (stats.run.threads != 0) {
    text += "parallel efficiency: " + fixed_text(100 * stats.efficiency, 1) + "%, that is " +
            duration_text(stats.work_ns) + " in nodes, of " + duration_text(stats.elapsed_ns) + " on " +
            counted(stats.run.threads, "thread") + '\n';
  }
  if (stats.waiting_ns != 0 && stats.elapsed_ns > 0) {
    text += "waiting: " + duration_text(stats.waiting_ns) + " in nodes that leave their thread free, " +
            fixed_text(static_cast<double>(stats.waiting_ns) / static_cast<double>(stats.elapsed_ns), 1) +
            " at once on average\n";
  }
  return text + path_lines(stats);
}

}  // namespace cellflow::detail
