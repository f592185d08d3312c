// What TraceReader's members of the same names do, within one Snapshot.
#pragma once

#include <iosfwd>

#include "trace/store/stored_run.hpp"

namespace cellflow::detail {

RunStats stats_of(const StoredRun& run);
SpanTree tree_of(const StoredRun& run, const TreeOptions& options);
std::vector<Span> failures_of(const StoredRun& run, std::size_t limit);
void write_report(const StoredRun& run, std::ostream& out);
void write_chrome_trace(const StoredRun& run, std::ostream& out);
void write_otlp(const StoredRun& run, std::ostream& out, const OtlpOptions& options);

// The report's data for its timeline, of a bounded size. `shown` has each node's place in the report's list.
Value timeline_of(const StoredRun& run, std::int64_t elapsed_ns, const std::vector<std::uint32_t>& shown);

// The run as a span with the id 0.
Span whole_run(const StoredRun& run);

// Throws TraceError if the stream has failed.
void write_text(std::ostream& out, std::string_view text);

}  // namespace cellflow::detail
