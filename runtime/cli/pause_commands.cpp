// `cellflow pauses`, `answer` and `cancel`. They need no workflow file: an answer is saved as a request to resume.
#include <algorithm>
#include <cellflow/runtime.hpp>
#include <string>
#include <vector>

#include "runtime/cli/clock_text.hpp"
#include "runtime/cli/inspect_commands.hpp"
#include "runtime/cli/layout.hpp"
#include "runtime/host/runtime_access.hpp"
#include "runtime/text/json.hpp"
#include "state/encoding/binary.hpp"
#include "state/encoding/text.hpp"
#include "trace/checkpoints/run_log.hpp"
#include "trace/store/format.hpp"
#include "trace/store/sqlite_rows.hpp"
#include "trace/store/times.hpp"

namespace cellflow::detail {
namespace {

struct ListedWait {
  std::string id;
  std::string request_id;
  std::string workflow;
  std::string session_id;
  WaitingNode node;
  std::optional<Value> answer{};  // one that is saved, and has not been used yet
};

struct Waits {
  std::vector<ListedWait> nodes;
  std::uint64_t queued_runs = 0;
};

std::string id_of_wait(const std::string& request_id, const Pause& pause) {
  return in_hexadecimal(digest(Value(List{request_id, pause.node, pause.context.to_string()}))).substr(0, 12);
}

bool is_answer_to(const SavedRequest::Answer& answer, const Pause& pause) {
  return answer.node == pause.node && answer.context == pause.context;
}

std::optional<Value> answer_to(const Pause& pause, const std::vector<SavedRequest>& requests) {
  for (const SavedRequest& request : requests) {
    for (const SavedRequest::Answer& answer : request.answers) {
      if (is_answer_to(answer, pause)) return answer.value;
    }
  }
  return std::nullopt;
}

// Returns the waits in the order in which their runs paused.
Waits waits_in(const CheckpointReader& store) {
  std::vector<RunRecord> runs;
  RunLog::for_each_record(store, "", [&](RunRecord& run) {
    const bool has_ended = run.status == RunStatus::ok || run.status == RunStatus::failed || run.is_withdrawn;
    if (!has_ended) runs.push_back(std::move(run));
    return true;
  });
  std::ranges::stable_sort(runs, {}, &RunRecord::time);
  Waits waits;
  for (const RunRecord& run : runs) {
    const RunLog log(store, run.request_id);
    const std::vector<SavedRequest> requests = log.requests();
    if (!run.has_started) ++waits.queued_runs;
    for (WaitingNode& node : log.unanswered(run, {})) {
      std::optional<Value> answer = answer_to(node.pause, requests);
      std::string id = id_of_wait(run.request_id, node.pause);
      waits.nodes.push_back(
          {std::move(id), run.request_id, run.workflow, run.session_id, std::move(node), std::move(answer)});
    }
  }
  return waits;
}

Waits read_waits(const std::string& path) {
  ReadableDatabase database(path);
  const Snapshot snapshot(database);
  return waits_in(SqliteRows(snapshot.connection()));
}

Map wait_to_json(const ListedWait& wait) {
  const Pause& pause = wait.node.pause;
  return {{"id", wait.id},
          {"kind", wait.node.is_sleep ? "sleep" : "pause"},
          {"answered", wait.answer.has_value()},
          {"request_id", wait.request_id},
          {"workflow", wait.workflow},
          {"session_id", or_null(wait.session_id)},
          {"node", pause.node},
          {"context", pause.context.to_string()},
          {"question", pause.question},
          {"expires_at_ns", pause.expires_at ? Value(to_unix_ns(*pause.expires_at)) : Value()}};
}

// A Runtime would make a database where there is none.
RuntimeOptions options_to_change(const std::string& path) {
  try {
    ReadableDatabase database(path);
    if (Snapshot(database).has_writer())
      throw Error(path +
                  " is in use. If a server has it, use that server's routes; otherwise wait for the batch to end");
  } catch (const TraceError& error) {
    throw Error(error.what());  // Only a read has failed.
  }
  return {.threads = 1, .trace = TraceOptions{.path = path, .level = TraceLevel::off}};
}

ListedWait chosen_pause(const CheckpointReader& store, const std::string& id) {
  std::vector<ListedWait> found = waits_in(store).nodes;
  std::erase_if(found, [&](const ListedWait& wait) { return wait.id != id && wait.request_id != id; });
  if (found.empty())
    throw Error("nothing with the id " + in_quotes(id) + " waits for an answer; `cellflow pauses` lists what does");
  std::erase_if(found, [](const ListedWait& wait) { return wait.node.is_sleep; });
  if (found.empty()) throw Error(in_quotes(id) + " is a sleep, which takes no answer");
  if (found.size() > 1) throw Error("the run " + in_quotes(id) + " has several pauses; give the id of one of them");
  return found[0];
}

}  // namespace

std::string pauses_command(const InspectFlags& flags) {
  const Waits waits = read_waits(flags.database);
  if (flags.json) {
    List all;
    for (const ListedWait& wait : waits.nodes) all.emplace_back(wait_to_json(wait));
    return Value(std::move(all)).to_json() + '\n';
  }
  std::vector<std::vector<std::string>> rows{{"id", "session", "node", "context", "until", "answer", "question"}};
  for (const ListedWait& wait : waits.nodes) {
    const Pause& pause = wait.node.pause;
    rows.push_back({wait.id, printable(wait.session_id, 40), printable(pause.node), pause.context.to_string(),
                    pause.expires_at ? time_text(*pause.expires_at, false) : "",
                    wait.answer ? printable(wait.answer->to_json(), 40) : "",
                    wait.node.is_sleep ? "(sleeping)" : printable(pause.question.to_json(), 200)});
  }
  std::string text = waits.nodes.empty() ? "nothing waits for an answer or a time\n" : table("<<<<<<<", rows);
  if (waits.queued_runs != 0) text += "queued behind others of a session: " + counted(waits.queued_runs, "run") + '\n';
  return text;
}

std::string answer_command(const InspectFlags& flags) {
  Value answer;
  try {
    answer = parse_json(flags.answer);
  } catch (const Error& error) {
    throw Error(std::string("the answer is not JSON, in which a text has double quotes, as in '\"yes\"': ") +
                error.what());
  }
  Runtime runtime(options_to_change(flags.database));
  CheckpointStore& store = RuntimeAccess::checkpoint_store(runtime);
  ListedWait wait = chosen_pause(store, flags.pause);
  wait.answer = wait.node.checked_answer(answer);
  const Pause& pause = wait.node.pause;
  const RunLog log(store, wait.request_id);
  Changes changes;
  for (SavedRequest& earlier : log.requests()) {
    const auto is_replaced = [&](const SavedRequest::Answer& given) { return is_answer_to(given, pause); };
    if (std::erase_if(earlier.answers, is_replaced) != 0) log.put_request(changes, earlier);
  }
  log.put_request(changes, {.request_id = wait.request_id,
                            .serial = static_cast<std::uint64_t>(to_unix_ns(Time::clock::now())),
                            .workflow = wait.workflow,
                            .answers = {{pause.node, pause.context, *wait.answer}}});
  store.commit(std::move(changes));
  if (flags.json) return Value(wait_to_json(wait)).to_json() + '\n';
  return "answered " + printable(pause.node) + "; the run goes on when its batch is resumed, or its server starts\n";
}

std::string cancel_command(const InspectFlags& flags) {
  Runtime runtime(options_to_change(flags.database));
  const std::vector<ListedWait> waits = waits_in(RuntimeAccess::checkpoint_store(runtime)).nodes;
  const auto wait = std::ranges::find(waits, flags.pause, &ListedWait::id);
  const std::string request_id = wait != waits.end() ? wait->request_id : flags.pause;
  if (!runtime.saved_run(request_id))
    throw Error("no pause or run has the id " + in_quotes(flags.pause) + "; `cellflow pauses` lists those that wait");
  if (!runtime.cancel(request_id)) throw Error("the run " + in_quotes(request_id) + " has ended already");
  if (flags.json) return Value(Map{{"request_id", request_id}}).to_json() + '\n';
  return "cancelled the run " + printable(request_id) + '\n';
}

}  // namespace cellflow::detail
