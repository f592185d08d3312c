// `cellflow history`. A session has one checkpoint for each version, and a durable run has one for each finished node.
#include <algorithm>
#include <array>
#include <cellflow/error.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <iostream>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "runtime/cli/clock_text.hpp"
#include "runtime/cli/inspect_commands.hpp"
#include "runtime/cli/layout.hpp"
#include "runtime/text/text_fields.hpp"
#include "trace/checkpoints/deltas.hpp"
#include "trace/store/times.hpp"

namespace cellflow::detail {
namespace {

constexpr std::size_t longest_value = 200;

// One checkpoint of a session or of a durable run, ready to be printed.
struct HistoryEntry {
  std::uint64_t number;
  Time time;
  std::string title;  // describes the checkpoint in the text output
  Map json_fields;    // describes the checkpoint in the JSON output
  std::vector<FieldDelta> changes;
  Value firings;
};

std::string value_text(const Value& value) { return printable(value.to_json(), longest_value); }

std::string history_entry_text(const HistoryEntry& entry) {
  std::string text =
      std::to_string(entry.number) + "  " + time_text(entry.time, true) + "  " + printable(entry.title) + '\n';
  for (const FieldDelta& change : entry.changes)
    text += "    " + printable(change.field) + (change.appended ? " += " : " = ") + value_text(change.value) + '\n';
  for (const Value& rule : entry.firings.as_list()) {
    text += "    rule " + printable(rule.at("rule").as_string()) + " on " + printable(rule.at("field").as_string()) +
            ": " + value_text(rule.at("attempted")) + " was " + std::string(rule.at("action").as_string()) + ", and " +
            value_text(rule.at("stored")) + " stored\n";
  }
  return text;
}

std::string history_text(const std::vector<HistoryEntry>& entries, bool json) {
  if (!json) {
    std::string text;
    for (const HistoryEntry& entry : entries) text += history_entry_text(entry);
    return text;
  }
  List all;
  for (const HistoryEntry& entry : entries) {
    Map fields{{"checkpoint", entry.number}, {"time_ns", to_unix_ns(entry.time)}};
    for (const auto& [key, value] : entry.json_fields) fields.set(key, value);
    List changes;
    for (const FieldDelta& change : entry.changes)
      changes.emplace_back(Map{{"field", change.field}, {change.appended ? "appended" : "value", change.value}});
    fields.set("changes", std::move(changes));
    fields.set("firings", entry.firings);
    all.emplace_back(std::move(fields));
  }
  return Value(std::move(all)).to_json() + '\n';
}

std::string memory_text(std::uint64_t checkpoint, const Map& memory, bool json) {
  if (json) return Value(Map{{"checkpoint", checkpoint}, {"memory", memory}}).to_json() + '\n';
  std::string text = "the memory at checkpoint " + std::to_string(checkpoint) + '\n';
  for (const auto& [field, value] : memory)
    text += "    " + printable(field) + " = " + printable(value.to_json(), SIZE_MAX) + '\n';
  return text;
}

template <class Item>
void keep_the_last(std::vector<Item>& items, std::size_t limit) {
  if (limit == 0 || items.size() <= limit) return;
  items.erase(items.begin(), items.end() - static_cast<std::ptrdiff_t>(limit));
  std::cerr << "cellflow: note: these are the last " << limit << " checkpoints; --limit 0 lists all\n";
}

std::string session_history(const TraceReader& trace, const std::string& session, const InspectFlags& flags) {
  std::vector<SessionVersion> versions = trace.session_history(session, flags.limit == 0 ? SIZE_MAX : flags.limit + 1);
  if (versions.empty())
    throw Error(flags.database + ": the session " + shown(session) +
                " has no memory; `cellflow runs --json` gives each run's session");
  if (flags.checkpoint || !flags.at.empty()) {
    const std::optional<std::uint64_t> number =
        flags.checkpoint ? flags.checkpoint : trace.session_version_at(session, parse_period(flags.at, "--at").last);
    if (!number) throw Error("the session " + shown(session) + " has no checkpoint as early as " + flags.at);
    return memory_text(*number, trace.session_memory(session, *number), flags.json);
  }
  keep_the_last(versions, flags.limit);
  std::vector<HistoryEntry> entries;
  for (const SessionVersion& version : versions) {
    constexpr std::array causes{"start", "run", "update", "rollback", "fork"};
    const std::string cause = causes.at(static_cast<std::size_t>(version.cause));
    entries.push_back({.number = version.number,
                       .time = version.time,
                       .title = version.source.empty() ? cause : cause + ' ' + version.source,
                       .json_fields = Map{{"cause", cause}, {"source", version.source}},
                       .changes = trace.session_changes(session, version.number),
                       .firings = firings_to_value(version.firings)});
  }
  return history_text(entries, flags.json);
}

std::string run_history(const TraceReader& trace, const std::string& request, const InspectFlags& flags) {
  std::vector<Checkpoint> checkpoints = trace.checkpoints(request);
  std::optional<std::uint64_t> number = flags.checkpoint;
  if (!flags.at.empty()) {
    const Time time = parse_period(flags.at, "--at").last;
    const std::vector<TracedRun> runs = trace.runs({.request_id = request});
    if (!runs.empty() && to_time(runs.back().start_ns) > time && (checkpoints.empty() || checkpoints[0].time > time))
      throw Error("the run " + shown(request) + " had not started by " + flags.at);
    number = std::ranges::find_if(checkpoints, [&](const Checkpoint& next) { return next.time > time; }) -
             checkpoints.begin();
  }
  if (number) return memory_text(*number, trace.checkpoint_memory(request, *number), flags.json);
  keep_the_last(checkpoints, flags.limit);
  std::vector<HistoryEntry> entries;
  for (const Checkpoint& checkpoint : checkpoints) {
    const std::string context = checkpoint.context.to_string();
    HistoryEntry& entry =
        entries.emplace_back(HistoryEntry{.number = checkpoint.sequence,
                                          .time = checkpoint.time,
                                          .title = checkpoint.node + " at " + context,
                                          .json_fields = Map{{"node", checkpoint.node}, {"context", context}},
                                          .changes = {},
                                          .firings = firings_to_value(checkpoint.firings)});
    for (const auto& [variable, value] : checkpoint.outputs) entry.changes.push_back({variable, value});
    const Map memory = checkpoint.changed.empty() ? Map() : trace.checkpoint_memory(request, checkpoint.sequence);
    for (const std::string& field : checkpoint.changed) entry.changes.push_back({field, memory.at(field)});
  }
  return history_text(entries, flags.json);
}

}  // namespace

std::string history_command(const InspectFlags& flags) {
  const TraceReader trace(flags.database);
  if (!flags.session.empty()) return session_history(trace, flags.session, flags);
  // A request id is not looked up in the trace, since checkpoints can exist without one. A fork has checkpoints before
  // it has a trace, and a run that can be resumed keeps its checkpoints when its trace is pruned.
  const bool is_traced = flags.run.find_first_not_of("0123456789") == std::string::npos;
  if (!is_traced) return run_history(trace, flags.run, flags);
  const TracedRun run = chosen_run(trace, flags);
  if (flags.run.empty() && !trace.session_history(run.session_id, 1).empty())
    return session_history(trace, run.session_id, flags);
  try {
    return run_history(trace, run.request_id, flags);
  } catch (const CheckpointError&) {
    if (flags.checkpoint) throw;
    throw Error("run " + std::to_string(run.id) +
                " has no checkpoints, since it is not durable or they were pruned; name a session");
  }
}

}  // namespace cellflow::detail
