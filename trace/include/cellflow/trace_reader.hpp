// Queries on a trace database: what ran, what failed, and where the time went. docs/inspecting.md defines each figure.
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

// A row of the `runs` view. Unlike the view, it reports a run as `crashed` as soon as the run's process has died.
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
  std::optional<std::int64_t> duration_ns{};  // set once the run has ended
  std::size_t threads = 0;                    // the Runtime's number of threads; 0 for a Tracer's run
  std::uint64_t span_count = 0;
  std::uint64_t dropped_spans = 0;
  std::string traceparent{};
};

// Selects runs. A member that is left empty matches every run.
struct RunFilter {
  std::optional<RunStatus> status{};
  std::string workflow{};
  std::string request_id{};
  std::string session_id{};
  std::string user_id{};
  std::vector<std::string> tags{};  // the run must have all of these tags
  std::optional<Time> since{};      // the run must have started in [since, until]
  std::optional<Time> until{};
  std::size_t limit = SIZE_MAX;
};

struct NodeStats {
  std::string node{};
  std::string parent{};
  std::string kind{};  // empty if the node is in no plan
  std::uint64_t spans = 0;
  std::uint64_t failures = 0;
  std::uint64_t retries = 0;  // spans of an attempt after the first
  std::int64_t total_ns = 0;
  std::int64_t self_ns = 0;  // the time that threads spent in the node, and not in one inside it
  std::int64_t p50_ns = 0;   // p50_ns and p99_ns are accurate to within 1.6%
  std::int64_t p99_ns = 0;
  std::int64_t max_ns = 0;
  std::int64_t prompt_tokens = 0;
  std::int64_t completion_tokens = 0;
  double cost = 0;
  std::uint64_t cache_hits = 0;  // spans whose metadata has "cached": true
};

struct RunStats {
  TracedRun run{};
  std::vector<NodeStats> nodes{};  // the nodes that have spans, in declaration order
  std::int64_t elapsed_ns = 0;     // the run's duration or, if it has not ended, the time to its last span
  std::int64_t work_ns = 0;        // the self time of all nodes that do not wait
  std::int64_t waiting_ns = 0;     // the time in innermost nodes that are blocking or asynchronous
  double efficiency = 0;           // work_ns / (elapsed_ns * threads)

  // The chain of dependent nodes whose mean times have the largest sum. A node that contains other nodes is followed by
  // the chain inside it that has the largest total time.
  std::vector<std::string> critical_path{};
  std::int64_t critical_path_ns = 0;  // the length of the outermost chain
};

struct SpanTree {
  Span span{};  // at the root, a span for the whole run, with the id 0

  // The children in this span's own context come first, by start time. The others follow, grouped by iteration.
  std::vector<SpanTree> children{};

  // The number of children that were left out of `children`.
  std::uint64_t folded_spans = 0;
  std::uint64_t folded_failures = 0;  // the failures among them that were not superseded
};

struct TreeOptions {
  Context context{};  // keep only the spans in or under this context, and the spans that enclose them

  // The most iterations to show for one loop. The first iterations that failed are chosen, and then the iterations with
  // the slowest spans.
  std::size_t iterations = 5;
};

struct OtlpOptions {
  std::size_t spans_per_line = SIZE_MAX;  // each line is a whole ExportTraceServiceRequest
};

struct FieldDelta {
  std::string field{};
  Value value{};
  bool appended = false;  // if true, `value` is the list of new items
};

// Reads a database, even while it is being written, and never changes it. Each call sees a single commit. The memory
// that a call needs depends on the size of its result, not on the number of spans in the run.
//
//   const TraceReader trace("runs.db");
//   for (const NodeStats& node : trace.stats(trace.runs({.limit = 1}).at(0).id).nodes) ...
//
// Every member reports errors with TraceError, including a request for a run that does not exist.
//
// Threads: one at a time. Any number of readers may have one file open.
class TraceReader {
 public:
  // Refuses a file that is missing, truncated, not a cellflow database, or in a newer format.
  explicit TraceReader(const std::string& path);
  TraceReader(TraceReader&&) noexcept;
  TraceReader& operator=(TraceReader&&) noexcept;
  ~TraceReader();

  std::vector<TracedRun> runs(const RunFilter& filter = {}) const;  // newest first
  TracedRun run(std::int64_t run_id) const;
  RunStats stats(std::int64_t run_id) const;

  // If a span's parent is not stored, because it is still running or was dropped, the span appears at the top level.
  SpanTree tree(std::int64_t run_id, const TreeOptions& options = {}) const;

  // Returns, sorted by context, the spans that failed themselves rather than through a span inside them. Failures that
  // were handled by a retry, a fallback or a collecting map come last.
  std::vector<Span> failures(std::int64_t run_id, std::size_t limit = 100) const;

  // Visits the spans in no particular order. `visit` must not use this reader.
  void for_each_span(std::int64_t run_id, const std::function<void(const Span&)>& visit) const;

  // These functions write one HTML page of under 5 MB, Chrome trace events, and OTLP/JSON respectively. They also throw
  // if the stream fails.
  void write_report(std::int64_t run_id, std::ostream& out) const;
  void write_chrome_trace(std::int64_t run_id, std::ostream& out) const;
  void write_otlp(std::int64_t run_id, std::ostream& out, const OtlpOptions& options = {}) const;

  // session_history() returns a session's last `limit` versions, oldest first. A memory is returned as {"layer.field":
  // value}. All functions from here on throw CheckpointError for a version, a durable run or a checkpoint that does not
  // exist.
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
