// `cellflow runs`, and the functions with which the other commands choose and describe a run.
#include <cellflow/detail/json_writer.hpp>
#include <cellflow/error.hpp>
#include <cellflow/value.hpp>
#include <charconv>
#include <cstdint>
#include <iostream>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "runtime/cli/clock_text.hpp"
#include "runtime/cli/inspect_commands.hpp"
#include "runtime/cli/layout.hpp"
#include "runtime/text/text_fields.hpp"
#include "state/encoding/text.hpp"
#include "trace/store/times.hpp"

namespace cellflow::detail {

TracedRun chosen_run(const TraceReader& trace, const InspectFlags& flags) {
  std::int64_t id = 0;
  const char* end = flags.run.data() + flags.run.size();
  const auto parsed = std::from_chars(flags.run.data(), end, id);
  const bool is_a_number = parsed.ec == std::errc() && parsed.ptr == end;
  try {
    if (is_a_number) return trace.run(id);
  } catch (const TraceError&) {
    if (trace.runs({.request_id = flags.run, .limit = 1}).empty()) throw;
  }
  std::vector<TracedRun> found = trace.runs({.request_id = flags.run, .limit = 1});
  if (!found.empty()) return std::move(found[0]);
  throw Error(flags.database + (flags.run.empty() ? ": it has no runs"
                                                  : ": no run has the id or request id " + shown(flags.run) +
                                                        "; `cellflow runs` lists them"));
}

Map to_json(const TracedRun& run) {
  return {{"id", run.id},
          {"workflow", run.workflow},
          {"request_id", run.request_id},
          {"session_id", run.session_id},
          {"user_id", run.user_id},
          {"status", to_string(run.status)},
          {"error", or_null(run.error)},
          {"tags", Value::of(run.tags)},
          {"start_ns", run.start_ns},
          {"duration_ns", Value::of(run.duration_ns)},
          {"threads", run.threads},
          {"span_count", run.span_count},
          {"dropped_spans", run.dropped_spans},
          {"traceparent", or_null(run.traceparent)}};
}

std::string heading(const TracedRun& run) {
  std::string text =
      "run " + std::to_string(run.id) + " of " + printable(run.workflow) + ": " + std::string(to_string(run.status));
  if (run.duration_ns) text += " in " + duration_text(*run.duration_ns);
  text += ", started " + time_text(to_time(run.start_ns), false) + ", " + counted(run.span_count, "span");
  text += run.dropped_spans == 0 ? "\n" : ", and " + counted(run.dropped_spans, "span") + " dropped\n";
  return run.error.empty() ? text : text + "error: " + printable(run.error) + '\n';
}

std::string runs_command(const InspectFlags& flags) {
  RunFilter filter = flags.filter;
  if (!flags.since.empty()) filter.since = parse_period(flags.since, "--since").first;
  if (!flags.until.empty()) filter.until = parse_period(flags.until, "--until").last;
  if (flags.limit != 0) filter.limit = flags.limit + 1;
  std::vector<TracedRun> runs = TraceReader(flags.database).runs(filter);
  if (runs.size() == filter.limit) {
    runs.pop_back();
    std::cerr << "cellflow: note: more runs match than the newest " << runs.size() << "; --limit 0 lists all\n";
  }
  if (flags.json) {
    std::string text;
    JsonWriter json(text);
    json.array(runs, [&](const TracedRun& run) { json.value(to_json(run)); });
    return text + '\n';
  }
  std::vector<std::vector<std::string>> rows{
      {"id", "started", "time", "status", "workflow", "spans", "request", "tags", "error"}};
  for (const TracedRun& run : runs) {
    std::string tags;
    for (const std::string& tag : run.tags) tags += (tags.empty() ? "" : ",") + tag;
    const std::string duration = run.duration_ns ? duration_text(run.duration_ns.value_or(0)) : "";
    rows.push_back({std::to_string(run.id), time_text(to_time(run.start_ns), false), duration,
                    std::string(to_string(run.status)), printable(run.workflow, 40), count_text(run.span_count),
                    printable(run.request_id, 40), printable(tags, 30), printable(run.error, 80)});
  }
  return table("><><<><<<", rows);
}

}  // namespace cellflow::detail
