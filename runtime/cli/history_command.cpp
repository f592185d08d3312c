// `cellflow history`. The checkpoints of a session are its versions, and those of a durable run are its nodes.
#include <algorithm>
#include <iostream>

#include "runtime/cli/clock_text.hpp"
#include "runtime/cli/inspect_commands.hpp"
#include "runtime/cli/layout.hpp"
#include "runtime/records/text_fields.hpp"
#include "trace/checkpoints/deltas.hpp"
#include "trace/store/times.hpp"

namespace cellflow::detail {
namespace {

constexpr std::size_t longest_value = 200;

// One checkpoint, for either kind of history.
struct Step {
  std::uint64_t number;
  Time time;
  std::string title;
  Map about;
  std::vector<FieldDelta> changes;
  Value firings;
};

std::string value_text(const Value& value) { return printable(value.to_json(), longest_value); }

std::string step_text(const Step& step) {
  std::string text =
      std::to_string(step.number) + "  " + time_text(step.time, true) + "  " + printable(step.title) + '\n';
  for (const FieldDelta& change : step.changes)
    text += "    " + printable(change.field) + (change.appended ? " += " : " = ") + value_text(change.value) + '\n';
  for (const Value& rule : step.firings.as_list()) {
    text += "    rule " + printable(rule.at("rule").as_string()) + " on " + printable(rule.at("field").as_string()) +
            ": " + value_text(rule.at("attempted")) + " was " + std::string(rule.at("action").as_string()) + ", and " +
            value_text(rule.at("stored")) + " stored\n";
  }
  return text;
}

std::string print_steps(const std::vector<Step>& steps, bool json) {
  if (!json) {
    std::string text;
    for (const Step& step : steps) text += step_text(step);
    return text;
  }
  List all;
  for (const Step& step : steps) {
    Map fields{{"checkpoint", step.number}, {"time_ns", to_unix_ns(step.time)}};
    for (const auto& [key, value] : step.about) fields.set(key, value);
    List changes;
    for (const FieldDelta& change : step.changes)
      changes.emplace_back(Map{{"field", change.field}, {change.appended ? "appended" : "value", change.value}});
    fields.set("changes", std::move(changes));
    fields.set("firings", step.firings);
    all.emplace_back(std::move(fields));
  }
  return Value(std::move(all)).to_json() + '\n';
}

std::string print_memory(std::uint64_t checkpoint, const Map& memory, bool json) {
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
    return print_memory(*number, trace.session_memory(session, *number), flags.json);
  }
  keep_the_last(versions, flags.limit);
  std::vector<Step> steps;
  for (const SessionVersion& version : versions) {
    constexpr std::array causes{"start", "run", "update", "rollback", "fork"};
    const std::string cause = causes.at(static_cast<std::size_t>(version.cause));
    steps.push_back({version.number, version.time, version.source.empty() ? cause : cause + ' ' + version.source,
                     Map{{"cause", cause}, {"source", version.source}}, trace.session_changes(session, version.number),
                     firings_to_value(version.firings)});
  }
  return print_steps(steps, flags.json);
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
  if (number) return print_memory(*number, trace.checkpoint_memory(request, *number), flags.json);
  keep_the_last(checkpoints, flags.limit);
  std::vector<Step> steps;
  for (const Checkpoint& checkpoint : checkpoints) {
    const std::string context = checkpoint.context.to_string();
    Step& step = steps.emplace_back(Step{checkpoint.sequence,
                                         checkpoint.time,
                                         checkpoint.node + " at " + context,
                                         Map{{"node", checkpoint.node}, {"context", context}},
                                         {},
                                         firings_to_value(checkpoint.firings)});
    for (const auto& [variable, value] : checkpoint.outputs) step.changes.push_back({variable, value});
    const Map memory = checkpoint.changed.empty() ? Map() : trace.checkpoint_memory(request, checkpoint.sequence);
    for (const std::string& field : checkpoint.changed) step.changes.push_back({field, memory.at(field)});
  }
  return print_steps(steps, flags.json);
}

}  // namespace

std::string history_command(const InspectFlags& flags) {
  const TraceReader trace(flags.database);
  if (!flags.session.empty()) return session_history(trace, flags.session, flags);
  // A fork has checkpoints before it has a trace, and a run that can be resumed keeps them after a prune.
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
