// The implementations of TraceReader's queries. Each function reads within one Snapshot.
#pragma once

#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string_view>
#include <vector>

#include "trace/store/stored_run.hpp"

namespace cellflow::detail {

RunStats stats_of(const StoredRun& run);
SpanTree tree_of(const StoredRun& run, const TreeOptions& options);
std::vector<Span> failures_of(const StoredRun& run, std::size_t limit);
void write_report(const StoredRun& run, std::ostream& out);
void write_chrome_trace(const StoredRun& run, std::ostream& out);
void write_otlp(const StoredRun& run, std::ostream& out, const OtlpOptions& options);

// Returns the data for the report's timeline, whose size is bounded. `shown` gives each node's position in the report's
// list of nodes.
Value timeline_of(const StoredRun& run, const RunStats& stats, const std::vector<std::uint32_t>& shown);

// Returns a span with the id 0 that stands for the whole run.
Span whole_run(const StoredRun& run);

// Throws TraceError if the stream has failed.
void write_text(std::ostream& out, std::string_view text);

}  // namespace cellflow::detail
