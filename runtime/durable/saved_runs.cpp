// The members of Runtime that read, copy and delete durable runs.
#include <cellflow/runtime.hpp>

#include "runtime/durable/held_session.hpp"
#include "runtime/host/engine.hpp"
#include "state/encoding/binary.hpp"
#include "state/encoding/text.hpp"
#include "trace/checkpoints/run_log.hpp"

namespace cellflow {
namespace {

using detail::DurableStore;
using detail::RunLog;
using detail::RunRecord;

// A file has one writer, so a run that reads `running` and is not running here has crashed.
std::optional<SavedRun> summarise(DurableStore& vault, std::optional<RunRecord> record) {
  if (record && record->status == RunStatus::running) {
    // Under its turn, since it may have ended after it was read.
    if (const auto turn = vault.run_turns().try_take(record->request_id)) {
      record = RunLog(vault.store(), record->request_id).find_record();
      if (record && record->status == RunStatus::running) record->status = RunStatus::crashed;
    }
  }
  return record ? std::optional(record->summary()) : std::nullopt;
}

}  // namespace

std::optional<SavedRun> Runtime::saved_run(const std::string& request_id) const {
  return summarise(engine_->vault(), RunLog(engine_->vault().store(), request_id).find_record());
}

std::vector<SavedRun> Runtime::saved_runs() const {
  std::vector<SavedRun> runs;
  for (RunRecord& record : RunLog::records(engine_->vault().store(), "", SIZE_MAX)) {
    if (std::optional<SavedRun> run = summarise(engine_->vault(), std::move(record))) runs.push_back(std::move(*run));
  }
  return runs;
}

std::vector<Checkpoint> Runtime::checkpoints(const std::string& request_id) const {
  return RunLog(engine_->vault().store(), request_id).checkpoints();
}

Memory Runtime::memory_at(const std::string& request_id, std::uint64_t sequence, const MemoryManager& manager) const {
  return detail::ManagerData::of(manager)->restore(RunLog(engine_->vault().store(), request_id).memory_at(sequence));
}

std::string Runtime::fork(const std::string& request_id, std::uint64_t sequence, const ForkOptions& options) {
  DurableStore& vault = engine_->vault();
  const detail::Labels ids(options.request_id, options.session_id, {});
  const RunLog source(vault.store(), request_id);
  const RunLog copy(vault.store(), ids.ids().request);
  const detail::Turns::Turn turn = vault.run_turns().take(ids.ids().request);
  if (copy.find_record())
    throw CheckpointError("the run " + detail::in_quotes(options.request_id) + " exists already; use a new request id");

  // The copy refers to nothing of the original's, so either can be pruned without the other.
  const RunRecord original = source.record();
  detail::RunHeader header = source.header();
  header.memory = source.base_memory(header, original);
  header.session_id = ids.ids().session;
  RunRecord record{.request_id = ids.ids().request, .workflow = original.workflow, .status = RunStatus::paused};
  const detail::Entries entries = source.entries();
  detail::Changes changes;
  copy.put_entries(changes, 1, source.prefix(entries, sequence));

  std::optional<detail::HeldSession> session;
  if (!options.session_id.empty() && !header.memory.empty()) {
    session.emplace(vault, options.session_id).refuse_if_started();
    session->add_version(changes, std::exchange(header.memory, {}),
                         {0, {}, SessionVersion::Cause::fork, request_id + '#' + std::to_string(sequence), {}, {}});
    session->set_paused_run(changes, record.request_id);
    record.session_id = options.session_id;
    record.base_version = session->head().version;
  }
  copy.put_header(changes, header);
  copy.put_record(changes, record);
  vault.plans().write_with(header.plan, detail::to_bytes(source.plan(header).to_value()), std::move(changes));
  vault.store().wait_until_committed();
  return record.request_id;
}

void Runtime::discard(const std::string& request_id) {
  DurableStore& vault = engine_->vault();
  const detail::Turns::Turn turn = vault.run_turns().take(request_id);
  const RunLog log(vault.store(), request_id);
  const RunRecord record = log.record();
  detail::Changes changes;
  log.erase(changes);
  std::optional<detail::HeldSession> session;
  if (!record.session_id.empty() && session.emplace(vault, record.session_id).head().paused_run == request_id) {
    session->set_paused_run(changes, "");
  }
  vault.store().commit(std::move(changes));
}

Session Runtime::session(std::string id, const MemoryManager& manager) {
  return {engine_->vault(), std::move(id), manager};
}

void Runtime::prune(Time time) { detail::prune_before(engine_->vault(), time); }

}  // namespace cellflow
