#include <algorithm>
#include <cellflow/error.hpp>
#include <cellflow/trace_reader.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "trace/checkpoints/deltas.hpp"
#include "trace/checkpoints/run_log.hpp"
#include "trace/checkpoints/session_log.hpp"
#include "trace/inspect/queries.hpp"
#include "trace/store/span_scanner.hpp"
#include "trace/store/sqlite_rows.hpp"

namespace cellflow {
namespace {

using detail::RunLog;
using detail::SessionLog;
using detail::Snapshot;
using detail::StoredRun;

// OpenRun and OpenLog keep a run or a log together with the Snapshot that it reads from, for the length of one query.
struct OpenRun {
  OpenRun(detail::ReadableDatabase& database, std::int64_t id)
      : snapshot(database), run(StoredRun::need(snapshot, id)) {}

  Snapshot snapshot;
  StoredRun run;
};

template <class Log>
struct OpenLog {
  OpenLog(detail::ReadableDatabase& database, const std::string& id) : snapshot(database), log(rows, id) {}

  Snapshot snapshot;
  detail::SqliteRows rows{snapshot.connection()};
  Log log;
};

}  // namespace

void detail::write_text(std::ostream& out, std::string_view text) {
  if (!out.write(text.data(), static_cast<std::streamsize>(text.size())))
    throw TraceError("the stream could not be written");
}

TraceReader::TraceReader(const std::string& path) : database_(std::make_unique<detail::ReadableDatabase>(path)) {}
TraceReader::TraceReader(TraceReader&&) noexcept = default;
TraceReader& TraceReader::operator=(TraceReader&&) noexcept = default;
TraceReader::~TraceReader() = default;

std::vector<TracedRun> TraceReader::runs(const RunFilter& filter) const {
  return find_runs(Snapshot(*database_), filter);
}

TracedRun TraceReader::run(std::int64_t run_id) const { return OpenRun(*database_, run_id).run.summary; }

RunStats TraceReader::stats(std::int64_t run_id) const { return stats_of(OpenRun(*database_, run_id).run); }

SpanTree TraceReader::tree(std::int64_t run_id, const TreeOptions& options) const {
  return tree_of(OpenRun(*database_, run_id).run, options);
}

std::vector<Span> TraceReader::failures(std::int64_t run_id, std::size_t limit) const {
  return failures_of(OpenRun(*database_, run_id).run, limit);
}

void TraceReader::for_each_span(std::int64_t run_id, const std::function<void(const Span&)>& visit) const {
  detail::SpanScanner(OpenRun(*database_, run_id).run).scan({}, [&](const detail::RawSpan& span) {
    visit(span.to_span());
  });
}

void TraceReader::write_report(std::int64_t run_id, std::ostream& out) const {
  detail::write_report(OpenRun(*database_, run_id).run, out);
}

void TraceReader::write_chrome_trace(std::int64_t run_id, std::ostream& out) const {
  detail::write_chrome_trace(OpenRun(*database_, run_id).run, out);
}

void TraceReader::write_otlp(std::int64_t run_id, std::ostream& out, const OtlpOptions& options) const {
  detail::write_otlp(OpenRun(*database_, run_id).run, out, options);
}

std::vector<SessionVersion> TraceReader::session_history(const std::string& session_id, std::size_t limit) const {
  const OpenLog<SessionLog> session(*database_, session_id);
  const std::uint64_t last = session.log.head().version;
  return session.log.history(last - std::min<std::uint64_t>(last, limit) + 1, limit);
}

std::vector<FieldDelta> TraceReader::session_changes(const std::string& session_id, std::uint64_t version) const {
  const OpenLog<SessionLog> session(*database_, session_id);
  const std::vector<SessionVersion> found = session.log.history(version, 1);
  // For a missing version, fields_at() throws an error that says which versions are kept.
  if (found.empty() || found[0].number != version) session.log.fields_at(version);
  std::vector<FieldDelta> changes;
  for (const std::string& field : found.at(0).changed) {
    const Value delta = session.log.delta(field, version);
    changes.push_back({field, delta.at(1), detail::is_append(delta)});
  }
  return changes;
}

std::optional<std::uint64_t> TraceReader::session_version_at(const std::string& session_id, Time time) const {
  return OpenLog<SessionLog>(*database_, session_id).log.version_at(time);
}

Map TraceReader::session_memory(const std::string& session_id, std::uint64_t version) const {
  return OpenLog<SessionLog>(*database_, session_id).log.fields_at(version);
}

std::vector<Checkpoint> TraceReader::checkpoints(const std::string& request_id) const {
  return OpenLog<RunLog>(*database_, request_id).log.checkpoints();
}

Map TraceReader::checkpoint_memory(const std::string& request_id, std::uint64_t sequence) const {
  return OpenLog<RunLog>(*database_, request_id).log.memory_at(sequence);
}

}  // namespace cellflow
