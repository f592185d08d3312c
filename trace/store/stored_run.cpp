#include "trace/store/stored_run.hpp"

#include <algorithm>
#include <cellflow/error.hpp>
#include <cellflow/value.hpp>
#include <charconv>
#include <cstdint>
#include <string>
#include <string_view>

#include "trace/store/times.hpp"

namespace cellflow::detail {
namespace {

constexpr const char* run_columns =
    "SELECT id, workflow, request_id, session_id, user_id, status, error, tags, start_ns, duration_ns, threads,"
    " span_count, dropped_spans, traceparent FROM runs ";

// A query on the `runs` view, which reads each row as a TracedRun.
class RunRows {
 public:
  RunRows(const Snapshot& snapshot, const std::string& rest)
      : row(snapshot.connection(), (run_columns + rest).c_str()),
        snapshot_(snapshot),
        tags_(snapshot.connection(), "SELECT value FROM json_each(?)") {}

  TracedRun current() {
    const auto text = [&](int column) { return std::string(row.text(column)); };
    const auto count = [&](int column) { return static_cast<std::uint64_t>(row.integer(column)); };
    TracedRun run{.id = row.integer(0),
                  .workflow = text(1),
                  .request_id = text(2),
                  .session_id = text(3),
                  .user_id = text(4),
                  .status = status(),
                  .error = text(6),
                  .start_ns = row.integer(8),
                  .duration_ns = row.optional_integer(9),
                  .threads = count(10),
                  .span_count = count(11),
                  .dropped_spans = count(12),
                  .traceparent = text(13)};
    tags_.with(row.text(7));
    while (tags_.next_row()) run.tags.emplace_back(tags_.text(0));
    return run;
  }

  Statement row;

 private:
  RunStatus status() const noexcept {
    for (const RunStatus ended : {RunStatus::ok, RunStatus::failed, RunStatus::cancelled, RunStatus::paused}) {
      if (row.text(5) == to_string(ended)) return ended;
    }
    return row.text(5) == "running" && snapshot_.has_writer() ? RunStatus::running : RunStatus::crashed;
  }

  const Snapshot& snapshot_;
  Statement tags_;
};

// Parses the stored form of a histogram: `[first bucket, counts...]`.
Histogram parse_histogram(std::string_view json) {
  std::vector<std::uint64_t> numbers;
  const char* at = json.data();
  const char* const end = at + json.size();
  while (end - at > 1) {
    std::uint64_t& number = numbers.emplace_back();
    at = std::from_chars(at + 1, end, number).ptr;  // The + 1 skips the bracket or the comma.
  }
  return numbers.empty() ? Histogram() : Histogram(numbers[0], {numbers.begin() + 1, numbers.end()});
}

// Finds or adds the node that `row` names. The first three columns must be the name's id, node and parent.
StoredRun::Node& node_of(StoredRun& run, const Statement& row) {
  const auto [entry, added] = run.by_name_id.try_emplace(row.integer(0), run.nodes.size());
  if (added) run.nodes.push_back({NodeStats{.node = std::string(row.text(1)), .parent = std::string(row.text(2))}});
  return run.nodes[entry->second];
}

void read_plan(StoredRun& run) {
  Statement node(*run.connection,
                 "SELECT n.id, n.node, n.parent, e.value ->> 1, e.value ->> 2 FROM stored_runs r, stored_plans p"
                 " CROSS JOIN json_each(p.nodes) e CROSS JOIN stored_names n"
                 " WHERE r.id = ? AND p.id = r.plan_id AND n.id = e.value ->> 0");
  node.with(run.summary.id);
  while (node.next_row()) {
    StoredRun::Node& added = node_of(run, node);
    added.stats.kind = node.text(3);
    added.waits = node.integer(4) != 0;
  }
  Statement edge(
      *run.connection,
      "SELECT e.value ->> 0, e.value ->> 1 FROM stored_runs r, stored_plans p CROSS JOIN json_each(p.edges) e"
      " WHERE r.id = ? AND p.id = r.plan_id");
  edge.with(run.summary.id);
  while (edge.next_row()) {
    const auto from = run.by_name_id.find(edge.integer(0));
    const auto to = run.by_name_id.find(edge.integer(1));
    if (from == run.by_name_id.end() || to == run.by_name_id.end()) refuse_damaged(run.connection->path());
    run.edges.emplace_back(from->second, to->second);
  }
}

// A node that has no name of its own shares the name of the enclosing node, so the totals are summed by name.
void read_totals(StoredRun& run) {
  Statement row(*run.connection,
                "SELECT n.id, n.node, n.parent, sum(t.value ->> 1), sum(t.value ->> 2), sum(t.value ->> 3),"
                " max(t.value ->> 4), sum(t.value ->> 5), sum(t.value ->> 6), sum(t.value ->> 7), sum(t.value ->> 8),"
                " iif(count(*) = 1, t.value ->> 9, NULL), sum(t.value ->> 10), sum(t.value ->> 11)"
                " FROM stored_runs r CROSS JOIN json_each(r.totals) t CROSS JOIN stored_names n"
                " WHERE r.id = ? AND n.id = t.value ->> 0 GROUP BY n.id");
  row.with(run.summary.id);
  while (row.next_row()) {
    StoredRun::Node& node = node_of(run, row);
    node.stats.spans = static_cast<std::uint64_t>(row.integer(3));
    node.stats.failures = static_cast<std::uint64_t>(row.integer(4));
    node.stats.total_ns = row.integer(5);
    node.stats.max_ns = row.integer(6);
    node.stats.prompt_tokens = row.integer(7);
    node.stats.completion_tokens = row.integer(8);
    node.stats.cost = row.optional_real(9).value_or(0);
    node.stats.retries = static_cast<std::uint64_t>(row.integer(10));
    node.durations = parse_histogram(row.text(11));
    node.extra_ns = row.integer(12);
    node.stats.cache_hits = static_cast<std::uint64_t>(row.integer(13));
  }
}

}  // namespace

std::vector<TracedRun> find_runs(const Snapshot& snapshot, const RunFilter& filter) {
  RunRows rows(snapshot,
               "WHERE ?1 IN ('', iif(status = 'running' AND NOT ?2, 'crashed', status)) AND ?3 IN ('', workflow)"
               " AND ?4 IN ('', request_id) AND ?5 IN ('', session_id) AND ?6 IN ('', user_id)"
               " AND start_ns BETWEEN ?7 AND ?8 AND (?9 = '[]' OR NOT EXISTS"
               " (SELECT value FROM json_each(?9) EXCEPT SELECT value FROM json_each(tags))) ORDER BY id DESC");
  const std::string tags = Value::of(filter.tags).to_json();
  rows.row.with(filter.status ? to_string(*filter.status) : "", snapshot.has_writer(), filter.workflow,
                filter.request_id, filter.session_id, filter.user_id,
                filter.since ? to_unix_ns(*filter.since) : INT64_MIN,
                filter.until ? to_unix_ns(*filter.until) : INT64_MAX, tags);
  std::vector<TracedRun> runs;
  while (runs.size() < filter.limit && rows.row.next_row()) runs.push_back(rows.current());
  return runs;
}

bool StoredRun::Node::holds_its_thread() const noexcept {
  return !waits && (stats.kind == "function" || stats.kind == "update" || stats.kind == "expr" || stats.kind == "call");
}

std::optional<StoredRun> StoredRun::find(const Snapshot& snapshot, std::int64_t id) {
  RunRows rows(snapshot, "WHERE id = ?");
  if (!rows.row.with(id).next_row()) return std::nullopt;
  StoredRun run{.connection = &snapshot.connection(), .summary = rows.current()};
  read_plan(run);
  read_totals(run);
  return run;
}

StoredRun StoredRun::need(const Snapshot& snapshot, std::int64_t id) {
  std::optional<StoredRun> run = find(snapshot, id);
  if (run) return std::move(*run);
  throw TraceError(snapshot.connection().path() + ": there is no run " + std::to_string(id) +
                   "; it never started, or was pruned");
}

void StoredRun::for_each_part(const std::function<void(const Part&)>& visit) const {
  if (connection->integer("SELECT count(*) FROM sqlite_master WHERE name = 'stored_parts'") == 0) return;
  Statement row(*connection, "SELECT name, thread, span_id, start_ns, duration_ns FROM stored_parts WHERE run_id = ?");
  row.with(summary.id);
  while (row.next_row()) {
    const auto node = by_name_id.find(row.integer(0));
    if (node == by_name_id.end()) refuse_damaged(connection->path());
    visit({.node = node->second,
           .thread = static_cast<std::uint32_t>(row.integer(1)),
           .span_id = static_cast<std::uint64_t>(row.integer(2)),
           .start_ns = row.integer(3),
           .duration_ns = row.integer(4)});
  }
}

std::int64_t StoredRun::elapsed_ns() const {
  if (summary.duration_ns) return *summary.duration_ns;
  return Statement(*connection, "SELECT max(0, max(base_ns + last_ns) - ?) FROM stored_spans WHERE run_id = ?")
      .find(summary.start_ns, summary.id)
      .value_or(0);
}

}  // namespace cellflow::detail
