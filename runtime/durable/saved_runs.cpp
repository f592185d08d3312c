#include "runtime/durable/saved_runs.hpp"

#include "runtime/durable/held_session.hpp"
#include "state/cells/labels.hpp"
#include "state/encoding/binary.hpp"
#include "state/encoding/text.hpp"
#include "trace/checkpoints/run_log.hpp"

namespace cellflow::detail {
namespace {

// A file has one writer, so a run that reads `running` and is not running here has crashed.
std::optional<SavedRun> summarise(DurableStore& durable, std::optional<RunRecord> record) {
  if (record && record->status == RunStatus::running) {
    // The record is read again under the run's turn, since the run may have ended meanwhile.
    if (const auto turn = durable.run_turns().try_take(record->request_id)) {
      record = RunLog(durable.store(), record->request_id).find_record();
      if (record && record->status == RunStatus::running) record->status = RunStatus::crashed;
    }
  }
  return record ? std::optional(record->summary()) : std::nullopt;
}

}  // namespace

std::optional<SavedRun> saved_run(DurableStore& durable, const std::string& request_id) {
  return summarise(durable, RunLog(durable.store(), request_id).find_record());
}

std::vector<SavedRun> saved_runs(DurableStore& durable) {
  std::vector<SavedRun> runs;
  for (RunRecord& record : RunLog::records(durable.store(), "", SIZE_MAX)) {
    if (std::optional<SavedRun> run = summarise(durable, std::move(record))) runs.push_back(std::move(*run));
  }
  return runs;
}

std::string fork_run(DurableStore& durable, const std::string& request_id, std::uint64_t sequence,
                     const ForkOptions& options) {
  const Labels ids(options.request_id, options.session_id, {});
  const RunLog source(durable.store(), request_id);
  const RunLog copy(durable.store(), ids.ids().request);
  const Turns::Turn turn = durable.run_turns().take(ids.ids().request);
  if (copy.find_record())
    throw CheckpointError("the run " + in_quotes(options.request_id) + " exists already; use a new request id");

  // The copy refers to nothing of the original's, so either can be pruned without the other.
  const RunRecord original = source.record();
  RunHeader header = source.header();
  header.memory = source.base_memory(header, original);
  header.session_id = ids.ids().session;
  RunRecord record{.request_id = ids.ids().request, .workflow = original.workflow, .status = RunStatus::paused};
  const Entries entries = source.entries();
  Changes changes;
  copy.put_entries(changes, 1, source.prefix(entries, sequence));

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
  durable.plans().write_with(header.plan, to_bytes(source.plan(header).to_value()), std::move(changes));
  durable.store().wait_until_committed();
  return record.request_id;
}

void discard_run(DurableStore& durable, const std::string& request_id) {
  const Turns::Turn turn = durable.run_turns().take(request_id);
  const RunLog log(durable.store(), request_id);
  const RunRecord record = log.record();
  Changes changes;
  log.erase(changes);
  std::optional<HeldSession> session;
  if (!record.session_id.empty()) {
    session.emplace(durable, record.session_id);
    if (session->head().paused_run == request_id) session->set_paused_run(changes, "");
  }
  durable.store().commit(std::move(changes));
}

}  // namespace cellflow::detail
