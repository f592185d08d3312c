// The members of Journal that write how a run, or a request for one, has ended.
#include <utility>

#include "runtime/durable/journal.hpp"
#include "runtime/durable/saved_runs.hpp"
#include "trace/writer/run_trace.hpp"

namespace cellflow::detail {

// Whether the run has been stopped in such a way that it is to go on later.
bool Journal::is_interrupted() const noexcept {
  const StopState::Reason reason = stop_.reason_by_now();
  if (reason == StopState::Reason::none) return false;
  return reason == StopState::Reason::shutdown || durable_.owner().is_resumed_by_caller();
}

void Journal::write(Changes changes) {
  durable_.store().write(std::move(changes));
  written_ = true;
}

// Adds the run's memory to the session as a new version, and returns whether that was needed.
bool Journal::advance_session(HeldSession& session, RunEnding& ending, Changes& changes) {
  const ManagerData& manager = *manager_;
  if (record_.produced_version != 0) {
    // An earlier attempt of this run has advanced the session. This one has retried its collected failures.
    const Memory earlier = session.memory(manager);
    MemoryUpdate merged = manager.enforce(earlier, read<Memory>(ending.memory), ManagerData::Enforce::supersede);
    ending.memory = wrap<Memory>(merged.memory);
    if (difference(earlier, merged.memory).empty()) return false;
    firings_.all = std::move(merged.firings);
  }
  session.add_version(changes, read<Memory>(ending.memory),
                      new_version(SessionVersion::Cause::run, record_.request_id, std::move(firings_.all)));
  return true;
}

void Journal::end_session(HeldSession& session, RunEnding& ending, RunRecord& record, Changes& changes) {
  session.forget_uncommitted();  // an earlier call of end() may have thrown after it had added a version
  if (ending.status == RunStatus::ok && advance_session(session, ending, changes))
    record.produced_version = session.head().version;
  // A resume that was stopped has not given up the questions that the run was waiting with.
  const bool keeps_its_hold = ending.status == RunStatus::cancelled && (!record.waiting.empty() || is_interrupted());
  if (ending.status == RunStatus::paused) {
    session.set_paused_run(changes, record.request_id);
  } else if (!keeps_its_hold) {
    session.release(changes, record.request_id);
  }
}

void Journal::end_record(const Recorder& recorder, RunEnding& ending, RunRecord& record, Changes& changes) const {
  record.status = ending.status;
  record.error = ending.failure.is_null() ? "" : traced_error(read<Failure>(ending.failure).what());
  record.collected_failures = recorder.collected_failures() && !plan_.version.saves_outputs;
  ending.pauses = pauses_among(record.waiting);
  ending.wakes_at = ending.status == RunStatus::paused ? earliest_end_of(record.waiting) : std::nullopt;
  record.timer = ending.wakes_at;
  if (ending.status == RunStatus::paused && recorder.waits()->has_unused_answer()) record.timer = Time();
  if (record.timer) TimerRow{record.plan, *record.timer, record.request_id}.put(changes);
  if (plan_.can_pause) log().erase_waits(changes);
  log().put_record(changes, record);
}

void Journal::end(RunEnding& ending, const FrameView& main) {
  if (course_ == Course::replay && record_.produced_version != 0 && ending.status == RunStatus::ok) {
    ending.memory = wrap<Memory>(
        manager_->restore(SessionLog(durable_.store(), record_.session_id).fields_at(record_.produced_version)));
  }
  if (course_ == Course::replay || course_ == Course::saved_outputs) return;
  Changes changes;
  const bool goes_on_later = ending.status == RunStatus::cancelled && is_interrupted();
  if (request_ && !goes_on_later) request_->add_end(changes);
  RunRecord record = record_;
  if (recorder_ && course_ == Course::run) {
    recorder_->waits()->close();
    record.waiting.clear();
    if (ending.status != RunStatus::ok)
      record.waiting = recorder_->waits()->still_waiting(/*with_unreached=*/ending.status != RunStatus::paused);
  }
  if (session_ && course_ == Course::run) end_session(*session_, ending, record, changes);
  if (recorder_ && course_ == Course::run) end_record(*recorder_, ending, record, changes);
  if (plan_.version.saves_outputs && recorder_ && ending.status == RunStatus::ok) {
    Map outputs;
    for (const PlanOutput& output : plan_.outputs) outputs.set(output.name, output.operand.in(main.levels));
    log().put_outputs(changes, outputs);
  }
  if (changes.empty()) return;
  write(std::move(changes));
  record_ = std::move(record);
  ended_ = true;
}

// Nobody waits for an automatic resume, so its refusal must be left in the store.
void Journal::fail_unfinished_run(const std::string& error, Changes& changes) {
  if (!saved_header_ || record_.status == RunStatus::ok) return;
  if (!has_record_) log().put_header(changes, *saved_header_);
  record_.waiting = log().waiting(record_);
  record_.status = RunStatus::failed;
  record_.error = traced_error(error);
  let_go(changes, record_, session_ ? &*session_ : nullptr);
  log().erase_waits(changes);
  log().put_record(changes, record_);
}

// The row stays if the request was interrupted, or was refused for a reason that may pass. Runtime::cancel() erases it
// by itself, in the commit that saves the run as cancelled.
void Journal::abandon(const std::exception_ptr& refusal) noexcept {
  if (!request_ || written_ || (!refusal && (is_interrupted() || request_->is_withdrawn()))) return;
  try {
    Changes changes;
    try {
      if (refusal && is_automatic()) std::rethrow_exception(refusal);
    } catch (const NoLongerWaiting&) {
      request_->add_take_over(changes);
    } catch (const TraceError&) {
      return;
    } catch (const Error& error) {
      if (!looked_up_) return;
      request_->add_take_over(changes);
      fail_unfinished_run(error.what(), changes);
    }
    request_->add_end(changes);
    if (changes.empty()) return;
    write(std::move(changes));
    ended_ = true;
  } catch (...) {  // NOLINT(bugprone-empty-catch): the row stays, so a recovery will try the request again
  }
}

void Journal::settle() {
  if (written_) durable_.store().throw_if_failed();
  if (session_ && ended_) session_->committed();
}

}  // namespace cellflow::detail
