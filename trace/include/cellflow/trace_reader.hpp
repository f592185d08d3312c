// Questions to a database: what ran, what failed, and where the time went. docs/inspecting.md defines each figure.
#pragma once

#include <cellflow/error.hpp>
#include <cellflow/history.hpp>
#include <cellflow/span.hpp>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace cellflow {

namespace detail {
class ReadableDatabase;
}

// A row of the `runs` view, except that a run whose process has died is `crashed` at once.
struct TracedRun {
  std::int64_t id = 0;
  std::string workflow{};
  std::string request_id{};
  std::string session_id{};
  std::string user_id{};
  RunStatus status = RunStatus::ok;
  std::string error{};
  std::vector<std::string> tags{};
  std::int64_t start_ns = 0;                  // Unix time
  std::optional<std::int64_t> duration_ns{};  // once it has ended
  std::size_t threads = 0;                    // its Runtime's; 0 for a Tracer's
  std::uint64_t span_count = 0;
  std::uint64_t dropped_spans = 0;
  std::string traceparent{};
};

// What is empty matches every run.
struct RunFilter {
  std::optional<RunStatus> status{};
  std::string workflow{};
  std::string request_id{};
  std::string session_id{};
  std::string user_id{};
  std::vector<std::string> tags{};  // it has all of them
  std::optional<Time> since{};      // it started in [since, until]
  std::optional<Time> until{};
  std::size_t limit = SIZE_MAX;
};

struct NodeStats {
  std::string node{};
  std::string parent{};
  std::string kind{};  // empty if it is in no plan
  std::uint64_t spans = 0;
  std::uint64_t failures = 0;
  std::uint64_t retries = 0;  // spans of an attempt after the first
  std::int64_t total_ns = 0;
  std::int64_t self_ns = 0;  // less the total of the nodes directly inside it, and at least 0
  std::int64_t p50_ns = 0;   // these two are within 1.6%
  std::int64_t p99_ns = 0;
  std::int64_t max_ns = 0;
  std::int64_t prompt_tokens = 0;
  std::int64_t completion_tokens = 0;
  double cost = 0;
};

struct RunStats {
  TracedRun run{};
  std::vector<NodeStats> nodes{};  // those that have spans, in declaration order
  std::int64_t elapsed_ns = 0;     // its duration, or the time to its last span
  std::int64_t work_ns = 0;        // the self time of all nodes that do not wait
  std::int64_t waiting_ns = 0;     // in innermost nodes that are blocking or asynchronous
  double efficiency = 0;           // work over elapsed time and threads

  // The chain of dependent nodes whose mean times add up to most; each is followed by the chain inside it
  // with the greatest total.
  std::vector<std::string> critical_path{};
  std::int64_t critical_path_ns = 0;  // of the outermost chain
};

struct SpanTree {
  Span span{};  // at the root, the run as a whole, with the id 0

  // Those in its own context by their start, and then those of each iteration together.
  std::vector<SpanTree> children{};

  // Children that are left out.
  std::uint64_t folded_spans = 0;
  std::uint64_t folded_failures = 0;  // that were not superseded
};

struct TreeOptions {
  Context context{};  // only the spans in it or under it, and those around them

  // A loop with more shows this many: the first that failed, and then those with the slowest spans.
  std::size_t iterations = 5;
};

struct OtlpOptions {
  std::size_t spans_per_line = SIZE_MAX;  // each line is a whole ExportTraceServiceRequest
};

struct FieldDelta {
  std::string field{};
  Value value{};
  bool appended = false;  // then `value` is the list of new items
};

// Reads a database, also while it is written, and never changes it. Each call sees one commit, and takes memory for
// what it returns, not for the run's spans.
//
//   const TraceReader trace("runs.db");
//   for (const NodeStats& node : trace.stats(trace.runs({.limit = 1}).at(0).id).nodes) ...
//
// Everything throws TraceError, also for a run that is not there.
//
// Threads: one at a time. Any number of readers may have one file open.
class TraceReader {
 public:
  // A file that is missing, foreign, cut short or newer is refused.
  explicit TraceReader(const std::string& path);
  TraceReader(TraceReader&&) noexcept;
  TraceReader& operator=(TraceReader&&) noexcept;
  ~TraceReader();

  std::vector<TracedRun> runs(const RunFilter& filter = {}) const;  // newest first
  TracedRun run(std::int64_t run_id) const;
  RunStats stats(std::int64_t run_id) const;

  // A span whose parent is not stored, because that is still running or was dropped, is at the top.
  SpanTree tree(std::int64_t run_id, const TreeOptions& options = {}) const;

  // Spans that failed by themselves, and not through one inside them, by context. Those that a retry, a fallback or a
  // collecting map made up for come last.
  std::vector<Span> failures(std::int64_t run_id, std::size_t limit = 100) const;

  // In no particular order. `visit` must not use this reader.
  void for_each_span(std::int64_t run_id, const std::function<void(const Span&)>& visit) const;

  // One HTML page of under 5 MB; Chrome's trace events; OTLP/JSON. They also throw if the stream fails.
  void write_report(std::int64_t run_id, std::ostream& out) const;
  void write_chrome_trace(std::int64_t run_id, std::ostream& out) const;
  void write_otlp(std::int64_t run_id, std::ostream& out, const OtlpOptions& options = {}) const;

  // A session's last versions, oldest first, and a memory as {"layer.field": value}. These and the next two throw
  // CheckpointError for a version, a durable run or a checkpoint that is not there.
  std::vector<SessionVersion> session_history(const std::string& session_id, std::size_t limit = SIZE_MAX) const;
  std::vector<FieldDelta> session_changes(const std::string& session_id, std::uint64_t version) const;
  std::optional<std::uint64_t> session_version_at(const std::string& session_id, Time time) const;
  Map session_memory(const std::string& session_id, std::uint64_t version) const;

  std::vector<Checkpoint> checkpoints(const std::string& request_id) const;
  Map checkpoint_memory(const std::string& request_id, std::uint64_t sequence) const;

 private:
  std::unique_ptr<detail::ReadableDatabase> database_;
};

}  // namespace cellflow
