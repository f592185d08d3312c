// Writes the HTML report. The page is fixed text. Everything from the database goes into one JSON value in the page,
// and the page's scripts show that data only as text. Every part of the value has a size limit, which is measured in
// bytes after escaping.
#include <algorithm>
#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <numeric>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "page.hpp"
#include "state/encoding/text.hpp"
#include "trace/inspect/queries.hpp"

namespace cellflow::detail {
namespace {

constexpr std::size_t most_nodes = 1000;
constexpr std::size_t most_edges = 10'000;
constexpr std::size_t most_failures = 100;

// Returns JSON with every `<` escaped, so that the text cannot close the script element that holds it.
std::string embeddable(const Value& value) {
  std::string text;
  for (const char letter : value.to_json()) {
    if (letter == '<') {
      text += "\\u003c";
    } else {
      text += letter;
    }
  }
  return text;
}

Value cut(std::string_view text, std::size_t bytes) {
  std::string_view start = utf8_prefix(text, bytes);
  while (embeddable(start).size() > bytes + (bytes / 2)) start = utf8_prefix(start, start.size() * 3 / 4);
  return start.size() == text.size() ? Value(text) : Value(std::string(start) + "…");
}

Value describe(const RunStats& stats) {
  constexpr std::size_t most_tags = 50;
  const TracedRun& run = stats.run;
  List tags;
  for (const std::string& tag : std::span(run.tags).first(std::min(most_tags, run.tags.size())))
    tags.push_back(cut(tag, 100));
  if (run.tags.size() > most_tags) tags.emplace_back("…");
  return Map{{"id", run.id},
             {"workflow", cut(run.workflow, 200)},
             {"request_id", cut(run.request_id, 200)},
             {"status", to_string(run.status)},
             {"error", cut(run.error, 2000)},
             {"tags", std::move(tags)},
             {"start_ms", run.start_ns / 1'000'000},
             {"elapsed_ns", stats.elapsed_ns},
             {"threads", run.threads},
             {"spans", run.span_count},
             {"dropped_spans", run.dropped_spans},
             {"efficiency", stats.efficiency},
             {"waiting_ns", stats.waiting_ns},
             {"critical_path_ns", stats.critical_path_ns}};
}

// Chooses the nodes to show, preferring those that failed and then those that took longest. The result is in
// declaration order.
std::vector<std::uint32_t> chosen_nodes(const StoredRun& run) {
  std::vector<std::uint32_t> chosen(run.nodes.size());
  std::iota(chosen.begin(), chosen.end(), 0U);
  std::ranges::stable_sort(chosen, std::greater(), [&](std::uint32_t node) {
    return std::pair(run.nodes[node].stats.failures != 0, run.nodes[node].stats.total_ns);
  });
  chosen.resize(std::min(most_nodes, chosen.size()));
  std::ranges::sort(chosen);
  return chosen;
}

List describe_nodes(const StoredRun& run, const RunStats& stats, const std::vector<std::uint32_t>& chosen) {
  std::unordered_map<std::string_view, const NodeStats*> measured;
  for (const NodeStats& node : stats.nodes) measured.emplace(node.node, &node);
  std::unordered_map<std::string_view, std::size_t> positions;
  List nodes;
  for (const std::uint32_t index : chosen) {
    const NodeStats& planned = run.nodes[index].stats;
    const NodeStats& node = planned.spans != 0 ? *measured.at(planned.node) : planned;
    const auto parent = positions.find(node.parent);
    const bool is_inside =
        node.node.starts_with(node.parent + '.') && (parent != positions.end() || node.parent == stats.run.workflow);
    nodes.emplace_back(
        Map{{"node", cut(node.node, 200)},
            {"label", cut(std::string_view(node.node).substr(is_inside ? node.parent.size() + 1 : 0), 60)},
            {"parent", parent == positions.end() ? Value() : Value(parent->second)},
            {"kind", cut(node.kind, 20)},
            {"critical", std::ranges::count(stats.critical_path, node.node) != 0},
            {"spans", node.spans},
            {"failures", node.failures},
            {"total_ns", node.total_ns},
            {"self_ns", node.self_ns},
            {"p50_ns", node.p50_ns},
            {"p99_ns", node.p99_ns},
            {"max_ns", node.max_ns},
            {"prompt_tokens", node.prompt_tokens},
            {"completion_tokens", node.completion_tokens},
            {"cost", node.cost},
            {"cache_hits", node.cache_hits}});
    positions.emplace(planned.node, nodes.size() - 1);
  }
  return nodes;
}

Value report_data(const StoredRun& run) {
  const RunStats stats = stats_of(run);
  const std::vector<std::uint32_t> chosen = chosen_nodes(run);
  std::vector<std::uint32_t> shown(run.nodes.size(), static_cast<std::uint32_t>(chosen.size()));
  for (std::uint32_t position = 0; position < chosen.size(); ++position) shown[chosen[position]] = position;
  List edges;
  for (const auto& [from, to] : run.edges) {
    if (std::max(shown[from], shown[to]) < chosen.size() && edges.size() < most_edges)
      edges.emplace_back(List{shown[from], shown[to]});
  }
  std::vector<Span> failed = failures_of(run, most_failures + 1);
  const bool more_failures = failed.size() > most_failures;
  failed.resize(std::min(most_failures, failed.size()));
  List failures;
  for (const Span& span : failed) {
    failures.emplace_back(Map{{"node", cut(span.node, 200)},
                              {"context", cut(span.context.to_string(), 100)},
                              {"attempt", span.attempt},
                              {"superseded", span.superseded},
                              {"error", cut(span.error, 1200)},
                              {"metadata", cut(span.metadata, 2400)},
                              {"inputs", cut(span.inputs, 2400)}});
  }
  return Map{{"run", describe(stats)},         {"nodes", describe_nodes(run, stats, chosen)},
             {"all_nodes", run.nodes.size()},  {"edges", std::move(edges)},
             {"all_edges", run.edges.size()},  {"failures", std::move(failures)},
             {"more_failures", more_failures}, {"timeline", timeline_of(run, stats, shown)}};
}

}  // namespace

void write_report(const StoredRun& run, std::ostream& out) {
  write_text(out, std::string(page::report_html) + "<style>\n" + page::report_css + "</style>\n" +
                      R"(<script type="application/json" id="data">)" + embeddable(report_data(run)) +
                      "</script>\n<script>\n" + page::data_js + page::tables_js + page::graph_js + page::timeline_js +
                      "</script>\n");
}

}  // namespace cellflow::detail
