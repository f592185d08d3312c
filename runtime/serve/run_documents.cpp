#include "runtime/serve/run_documents.hpp"

#include <chrono>
#include <map>
#include <thread>
#include <utility>

#include "runtime/host/runtime_access.hpp"
#include "state/encoding/expression_values.hpp"
#include "state/encoding/text.hpp"
#include "trace/checkpoints/run_log.hpp"
#include "trace/checkpoints/session_log.hpp"
#include "trace/store/times.hpp"

namespace cellflow::detail {
namespace {

Value time_or_null(const std::optional<Time>& time) {
  if (!time) return {};
  const std::int64_t unix_ns = to_unix_ns(*time);
  return text_of(Timestamp{unix_ns / nanoseconds_in_second, unix_ns % nanoseconds_in_second});
}

// JSON has no line ends in it, so the data is one line.
std::string event_of(const Checkpoint& checkpoint) {
  Map data{{"node", checkpoint.node},
           {"context", checkpoint.context.to_string()},
           {"time", time_or_null(checkpoint.time)},
           {"value", checkpoint.outputs.empty() ? Value() : checkpoint.outputs.begin()->second}};
  if (!checkpoint.changed.empty()) data.set("changed", Value::of(checkpoint.changed));
  return "id: " + std::to_string(checkpoint.sequence) + "\nevent: node\ndata: " + Value(data).to_json() + "\n\n";
}

}  // namespace

std::optional<RunDocument> RunDocument::read(const Runtime& runtime, const std::string& request_id) {
  const RunLog log(RuntimeAccess::checkpoint_store(runtime), request_id);
  std::optional<SavedRun> run = runtime.saved_run(request_id);
  if (!run) return std::nullopt;
  RunDocument document{std::move(*run)};
  RunStatus& status = document.run.status;
  if (status == RunStatus::ok) document.outputs = log.outputs();
  if (status == RunStatus::crashed || (status == RunStatus::cancelled && !log.requests().empty())) {
    status = RunStatus::queued;
  } else if (status == RunStatus::queued) {
    // It may have left this state since, so only a run that is in its session's line counts as waiting.
    const std::optional<RunRecord> record = log.find_record();
    document.is_about_to_go_on = !record || record->place_in_line == 0;
  } else if (status == RunStatus::cancelled) {
    const std::optional<RunRecord> record = log.find_record();
    document.has_passed_deadline = record && record->status == status && !record->is_withdrawn;
  }
  return document;
}

Value RunDocument::to_value() const {
  Map document{{"id", run.request_id}, {"status", to_string(run.status)}};
  if (outputs) document.set("outputs", *outputs);
  if (has_ended() && run.status != RunStatus::ok) document.set("error", run.error);
  List pauses;
  for (const Pause& pause : has_ended() ? std::vector<Pause>() : run.pauses) {
    pauses.emplace_back(Map{{"node", pause.node},
                            {"context", pause.context.to_string()},
                            {"question", pause.question},
                            {"expires_at", time_or_null(pause.expires_at)}});
  }
  document.set("pauses", std::move(pauses));
  document.set("wakes_at", time_or_null(run.wakes_at));
  document.set("workflow", run.workflow);
  document.set("workflow_version", run.version);
  document.set("session_id", or_null(run.session_id));
  return document;
}

// The status is read before the checkpoints, so that none is missed.
void send_events(const Runtime& runtime, const std::string& request_id, std::uint64_t after,
                 const std::function<bool()>& is_stopping, const http::Reply::Send& send) {
  constexpr std::chrono::milliseconds interval{20};
  constexpr int looks_between_comments = 250;  // A write is what shows that the client has gone.
  for (int looks = 1;; ++looks) {
    const std::optional<RunDocument> document = RunDocument::read(runtime, request_id);
    if (!document) return;
    const RunLog log(RuntimeAccess::checkpoint_store(runtime), request_id);
    for (const Checkpoint& checkpoint : log.find_record() ? log.checkpoints(after) : std::vector<Checkpoint>()) {
      if (!send(event_of(checkpoint))) return;
      after = checkpoint.sequence;
    }
    if (!document->is_under_way() || is_stopping()) {
      send("event: run\ndata: " + document->to_value().to_json() + "\n\n");
      return;
    }
    if (looks % looks_between_comments == 0 && !send(":\n\n")) return;
    std::this_thread::sleep_for(interval);
  }
}

std::optional<Value> session_document(const Runtime& runtime, const std::string& session_id) {
  const SessionLog log(RuntimeAccess::checkpoint_store(runtime), session_id);
  const SessionHead head = log.head();
  if (head.version == 0 && head.paused_run.empty()) return std::nullopt;
  std::map<std::string, Map> by_layer;
  for (const auto& [field, value] : head.version != 0 ? log.fields_at(head.version) : Map())
    by_layer[field.substr(0, field.find('.'))].set(field.substr(field.find('.') + 1), value);
  Map memory;
  for (auto& [layer, fields] : by_layer) memory.set(layer, std::move(fields));
  return Map{{"id", session_id},
             {"version", head.version},
             {"memory", std::move(memory)},
             {"paused_run", or_null(head.paused_run)}};
}

}  // namespace cellflow::detail
