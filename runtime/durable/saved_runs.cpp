#include "runtime/durable/saved_runs.hpp"

#include <algorithm>
#include <map>

#include "runtime/durable/held_session.hpp"
#include "state/cells/labels.hpp"
#include "state/encoding/binary.hpp"
#include "state/encoding/text.hpp"
#include "trace/checkpoints/run_log.hpp"
#include "trace/checkpoints/timer_rows.hpp"
#include "trace/store/times.hpp"

namespace cellflow::detail {
namespace {

using Requests = std::vector<SavedRequest>;

std::optional<RunRecord> record_of_first_request(const Requests& requests) {
  const auto first = std::ranges::find_if(requests, [](const SavedRequest& each) { return each.header.has_value(); });
  return first != requests.end() ? std::optional(record_of_request(*first)) : std::nullopt;
}

// A file has one writer, so a run that reads `running` and is not running here has crashed. The record is read again
// under the run's turn, since the run may have ended meanwhile. Returns nothing if it has been deleted.
std::optional<RunStatus> status_of(DurableStore& durable, RunRecord& record, const Requests& requests) {
  if (record.status == RunStatus::running) {
    const auto turn = durable.owner().run_turns().try_take(record.request_id);
    if (!turn) return RunStatus::running;
    std::optional<RunRecord> now = RunLog(durable.store(), record.request_id).find_record();
    if (!now) return std::nullopt;
    record = std::move(*now);
    if (record.status != RunStatus::running) return status_of(durable, record, {});
  }
  if (record.status == RunStatus::paused)
    return record.has_started && requests.empty() ? record.status : RunStatus::queued;
  if (!requests.empty() && record.status != RunStatus::ok && durable.owner().live_requests().has(record.request_id))
    return RunStatus::queued;
  return record.status == RunStatus::running ? RunStatus::crashed : record.status;
}

std::optional<SavedRun> summarise(DurableStore& durable, RunRecord record, const Requests& requests,
                                  const SavedRunFilter& filter) {
  const auto matches = [](const std::string& wanted, const std::string& text) {
    return wanted.empty() || wanted == text;
  };
  if (!matches(filter.workflow, record.workflow) || !matches(filter.session_id, record.session_id)) return std::nullopt;
  const std::optional<RunStatus> status = status_of(durable, record, requests);
  if (!status || filter.status.value_or(*status) != *status) return std::nullopt;
  const RunLog log(durable.store(), record.request_id);
  if (record.plan.empty() && !log.find_record()) return std::nullopt;
  std::string version = durable.plans().version_of(log.plan_name(record));
  if (!matches(filter.version, version)) return std::nullopt;
  const std::vector<WaitingNode> waiting = log.unanswered(record, requests);
  const bool has_timers = record.status == RunStatus::paused || record.status == RunStatus::running;
  return SavedRun{.request_id = record.request_id,
                  .workflow = record.workflow,
                  .session_id = record.session_id,
                  .status = *status,
                  .error = record.error,
                  .time = record.time,
                  .pauses = pauses_among(waiting),
                  .version = std::move(version),
                  .wakes_at = has_timers ? earliest_end_of(waiting) : std::nullopt};
}

// The caller has the run's turn. Without that a run cannot come to hold a session, unless it is in the session's line.
bool holds_or_awaits_session(const DurableStore& durable, const RunRecord& run) {
  if (run.session_id.empty()) return false;
  return run.place_in_line != 0 || SessionLog(durable.store(), run.session_id).head().paused_run == run.request_id;
}

// Commits the changes, together with those of let_go(), and those that `finish` adds after that.
template <class Finish>
void commit_letting_go(DurableStore& durable, RunRecord& record, Changes changes, Finish finish) {
  std::optional<HeldSession> session;
  if (holds_or_awaits_session(durable, record)) session.emplace(durable, record.session_id);
  let_go(changes, record, session ? &*session : nullptr);
  finish(changes);
  durable.store().commit(std::move(changes));
  if (session) session->committed();
}

}  // namespace

RunRecord record_of_request(const SavedRequest& request) {
  return {.request_id = request.request_id,
          .workflow = request.workflow,
          .session_id = request.session_id,
          .status = RunStatus::paused,
          .time = to_time(static_cast<std::int64_t>(request.serial)),
          .plan = request.plan,
          .has_started = false};
}

void let_go(Changes& changes, RunRecord& record, HeldSession* session) {
  if (record.timer) TimerRow{record.plan, *record.timer, record.request_id}.erase(changes);
  record.timer.reset();
  if (session == nullptr) return;
  if (record.place_in_line != 0) session->log().leave_line(changes, record.place_in_line);
  record.place_in_line = 0;
  session->release(changes, record.request_id);
}

// Here and below the requests are read first, since a run gets its record before it loses its request.
std::optional<SavedRun> saved_run(DurableStore& durable, const std::string& request_id) {
  const RunLog log(durable.store(), request_id);
  Requests requests = log.requests();
  std::optional<RunRecord> record = log.find_record();
  if (record && !requests.empty()) requests = log.requests();  // The run may have paused between the two reads.
  if (!record) record = record_of_first_request(requests);
  return record ? summarise(durable, std::move(*record), requests, {}) : std::nullopt;
}

std::vector<SavedRun> saved_runs(DurableStore& durable, const SavedRunFilter& filter) {
  std::map<std::string, Requests> by_id;
  for (SavedRequest& request : RunLog::all_requests(durable.store())) {
    if (request.request_id > filter.after) by_id[request.request_id].push_back(std::move(request));
  }
  std::vector<SavedRun> runs;
  const auto add = [&](std::optional<RunRecord> record, const Requests& requests) {
    if (!record || runs.size() == filter.limit) return;
    if (std::optional<SavedRun> run = summarise(durable, std::move(*record), requests, filter))
      runs.push_back(std::move(*run));
  };
  const auto add_first_without_record = [&] {
    add(record_of_first_request(by_id.begin()->second), by_id.begin()->second);
    by_id.erase(by_id.begin());
  };
  RunLog::for_each_record(durable.store(), filter.after + '\0', [&](RunRecord& record) {
    while (!by_id.empty() && by_id.begin()->first < record.request_id) add_first_without_record();
    const bool had_requests = by_id.erase(record.request_id) != 0;
    const Requests requests = had_requests ? RunLog(durable.store(), record.request_id).requests() : Requests();
    add(std::move(record), requests);
    return runs.size() != filter.limit;
  });
  while (!by_id.empty()) add_first_without_record();
  return runs;
}

std::string fork_run(DurableStore& durable, const std::string& request_id, std::uint64_t sequence,
                     const ForkOptions& options) {
  const Labels ids(options.request_id, options.session_id, {});
  const RunLog source(durable.store(), request_id);
  const RunLog copy(durable.store(), ids.ids().request);
  const Turns::Turn turn = durable.owner().run_turns().take(ids.ids().request);
  if (copy.find_record())
    throw CheckpointError("the run " + in_quotes(options.request_id) + " exists already; use a new request id");

  // The copy refers to nothing of the original's, so either can be pruned without the other.
  const RunRecord original = source.record();
  RunHeader header = source.header();
  header.memory = source.base_memory(header, original);
  header.session_id = ids.ids().session;
  RunRecord record{
      .request_id = ids.ids().request, .workflow = original.workflow, .status = RunStatus::paused, .plan = header.plan};
  Changes changes;
  const auto copy_entry = [&](std::uint64_t number, std::string_view entry) { copy.put_entry(changes, number, entry); };
  source.for_each_entry(copy_entry, 0, std::min(sequence, UINT64_MAX - 1));

  std::optional<HeldSession> session;
  if (!options.session_id.empty() && !header.memory.empty()) {
    session.emplace(durable, options.session_id);
    session->refuse_if_started();
    session->add_version(changes, header.memory,
                         new_version(SessionVersion::Cause::fork, request_id + '#' + std::to_string(sequence)));
    header.memory = {};  // the session's version holds it now
    session->set_paused_run(changes, record.request_id);
    record.session_id = options.session_id;
    record.base_version = session->head().version;
  }
  copy.put_header(changes, header);
  copy.put_record(changes, record);
  durable.plans().write_with(header.plan, to_bytes(RunLog::plan(durable.store(), header.plan).to_value()),
                             std::move(changes));
  durable.store().wait_until_committed();
  return record.request_id;
}

bool cancel_run(DurableStore& durable, const std::string& request_id) {
  const RunLog log(durable.store(), request_id);
  durable.store().wait_until_committed();
  Requests requests = log.requests();
  durable.owner().live_requests().cancel(request_id);
  const Turns::Turn turn = durable.owner().run_turns().take(request_id);
  for (SavedRequest& later : durable.owner().live_requests().interrupted(durable.store(), request_id))
    requests.push_back(std::move(later));
  Changes changes;
  for (const SavedRequest& request : requests) log.erase_request(changes, request.serial);
  std::optional<RunRecord> found = log.find_record();
  const auto first = std::ranges::find_if(requests, [](const SavedRequest& each) { return each.header.has_value(); });
  if (!found && first != requests.end()) {
    found = record_of_request(*first);
    log.put_header(changes, first->header.value_or(RunHeader()));
  }
  RunRecord record = found ? std::move(*found) : log.record();
  if (record.status == RunStatus::ok || record.status == RunStatus::failed || record.is_withdrawn) {
    durable.store().commit(std::move(changes));
    return false;
  }
  record.status = RunStatus::cancelled;
  record.error = "cancelled";
  record.is_withdrawn = true;
  record.waiting.clear();
  log.erase_waits(changes);
  commit_letting_go(durable, record, std::move(changes), [&](Changes& all) { log.put_record(all, record); });
  return true;
}

void discard_run(DurableStore& durable, const std::string& request_id) {
  const Turns::Turn turn = durable.owner().run_turns().take(request_id);
  const RunLog log(durable.store(), request_id);
  const Requests requests = durable.owner().live_requests().interrupted(durable.store(), request_id);
  std::optional<RunRecord> found = log.find_record();
  if (!found) found = record_of_first_request(requests);
  RunRecord record = found ? std::move(*found) : log.record();
  Changes changes;
  for (const SavedRequest& request : requests) log.erase_request(changes, request.serial);
  commit_letting_go(durable, record, std::move(changes), [&](Changes& all) { log.erase(all); });
}

}  // namespace cellflow::detail
