#include "runtime/durable/journal.hpp"

#include <algorithm>
#include <map>

#include "runtime/durable/plan_identity.hpp"
#include "runtime/host/result_data.hpp"
#include "state/encoding/binary.hpp"
#include "state/encoding/text.hpp"
#include "trace/checkpoints/deltas.hpp"
#include "trace/writer/run_trace.hpp"

namespace cellflow::detail {
namespace {

// An attempt that was cut short may not have reached the nodes that were waiting already.
void merge_pauses(std::vector<WaitingNode>& waiting, const Recorder& recorder, RunStatus status) {
  std::vector<WaitingNode> found = status == RunStatus::ok ? std::vector<WaitingNode>() : recorder.pauses();
  if (status == RunStatus::failed || status == RunStatus::cancelled)
    found.insert(found.end(), waiting.begin(), waiting.end());
  const auto place = [](const WaitingNode& node) { return std::tie(node.pause.context, node.node); };
  std::ranges::stable_sort(found, {}, place);
  found.erase(std::ranges::unique(found, {}, place).begin(), found.end());
  waiting = std::move(found);
}

}  // namespace

std::string Journal::subject() const { return "the run " + in_quotes(options_.request_id); }

Journal::Journal(DurableStore& vault, const PlanData& plan, RunOptions options, const std::vector<Answer>* answers)
    : vault_(vault),
      plan_(plan),
      options_(std::move(options)),
      answers_(answers),
      manager_(plan.memory ? plan.memory->manager.get() : nullptr),
      durable_(options_.durable || plan.can_pause) {
  if (options_.request_id.empty()) options_.request_id = Labels({}, {}, {}).ids().request;
  record_ = {.request_id = options_.request_id,
             .workflow = plan.schema.name,
             .session_id = plan.memory ? options_.session_id : ""};
  if (options_.memory && !record_.session_id.empty()) {
    throw CheckpointError("a run in the session " + in_quotes(record_.session_id) +
                          " starts from the session's memory; set that with Session::start()");
  }
  if (durable_) PlanIdentity::of(plan);
}

void Journal::line_up() {
  if (durable_ && !run_turn_) run_turn_.emplace(vault_.run_turns().join(options_.request_id));
  if (run_turn_ && !run_turn_->pass().held()) return;
  if (!session_turn_ && !record_.session_id.empty() && !replay_only_)
    session_turn_.emplace(vault_.session_turns().join(record_.session_id));
}

Permit* Journal::prepare(HeldPermits& holdings) {
  line_up();
  if (run_turn_ && !run_turn_->pass().held()) {
    vault_.run_turns().check_may_wait(*run_turn_, options_.request_id, holdings);
    return &run_turn_->pass();
  }
  if (run_turn_ && !std::exchange(looked_up_, true)) {
    holdings = holdings.with(run_turn_->pass().gate());
    find_saved();
    if (replay_only_) session_turn_.reset();
    line_up();
  }
  if (session_turn_ && !session_turn_->pass().held()) {
    vault_.session_turns().check_may_wait(*session_turn_, record_.session_id, holdings);
    return &session_turn_->pass();
  }
  if (session_turn_) {
    holdings = holdings.with(session_turn_->pass().gate());
    open_session(std::move(*session_turn_));
  }
  if (saved_header_) load_saved();
  if (durable_ && !saved_header_) recorder_.emplace(vault_, plan_, options_.request_id, Entries());
  return nullptr;
}

void Journal::find_saved() {
  const RunLog log(vault_.store(), options_.request_id);
  std::optional<RunRecord> saved = answers_ != nullptr ? log.record() : log.find_record();
  if (!saved) return;
  if (answers_ == nullptr && saved->session_id != record_.session_id) {
    throw CheckpointError(subject() + " exists already, with the session " + in_quotes(saved->session_id) +
                          "; use a new request id");
  }
  record_ = std::move(*saved);
  const RunHeader& header = saved_header_.emplace(log.header());
  if (const PlanIdentity& identity = PlanIdentity::of(plan_); identity.name != header.plan) {
    // Renaming a variable changes the name, and nothing that matters.
    if (const std::string changes = identity.changes_since(log.plan(header)); !changes.empty()) {
      throw CheckpointError("cannot resume " + subject() + ", since its plan has changed: " + changes);
    }
  }
  replay_only_ = record_.status == RunStatus::ok && !record_.collected_failures;
}

void Journal::load_saved() {
  const RunLog log(vault_.store(), record_.request_id);
  const RunHeader& header = saved_header_.value();  // NOLINT(bugprone-unchecked-optional-access): prepare() has checked
  if (plan_.memory) {
    const ManagerData& manager = *manager_;
    const Memory start = manager.restore(log.base_memory(header, record_));
    if (options_.memory && !difference(start, manager.load(*options_.memory).memory).empty()) {
      throw CheckpointError(subject() + " exists already, and started from another memory; use a new request id");
    }
    options_.memory = start;
  }
  options_.session_id = header.session_id;
  options_.user_id = header.user_id;
  options_.tags.insert(options_.tags.begin(), header.tags.begin(), header.tags.end());
  recorder_.emplace(vault_, plan_, record_.request_id, log.entries());
}

void Journal::open_session(Turns::Turn turn) {
  HeldSession& session = session_.emplace(vault_, record_.session_id, std::move(turn));
  if (!saved_header_) {
    session.refuse_if_paused();
    MemoryUpdate loaded = manager_->load(session.memory(*manager_));
    options_.memory = loaded.memory;
    firings_ = std::move(loaded.firings);
    record_.base_version = session.head().version;
    return;
  }
  const std::uint64_t expected = std::max(record_.base_version, record_.produced_version);
  if (session.head().version != expected) {
    throw CheckpointError("cannot resume " + subject() + ", since the session " + in_quotes(session.id()) +
                          " has moved on from version " + std::to_string(expected) + " to " +
                          std::to_string(session.head().version) + "; fork the run instead");
  }
  session.refuse_if_paused(record_.request_id);
}

Inputs Journal::saved_inputs() const {
  Inputs inputs;
  if (saved_header_) {
    for (const auto& [name, value] : saved_header_->inputs) inputs.emplace_back(name, value);
  }
  return inputs;
}

void Journal::take_answers(const std::vector<Answer>& answers, Changes& changes) {
  if (answers.empty() || !recorder_) return;
  std::map<std::pair<std::string, Context>, WaitingNode> waiting;
  for (const WaitingNode& node : record_.waiting) waiting.emplace(std::pair(node.pause.node, node.pause.context), node);
  const std::uint64_t first = recorder_->next_sequence();
  std::vector<std::string_view> entries;
  for (const Answer& answer : answers) {
    const std::string where = answer.node + " at " + answer.context.to_string();
    const auto found = waiting.extract({answer.node, answer.context});
    if (!found)
      throw CheckpointError(subject() + " is not waiting for an answer to " + where + "; saved_run() lists its pauses");
    try {
      entries.push_back(recorder_->add_answer(found.mapped(), answer.value));
    } catch (const Error& error) {
      throw InputError("the answer to " + where + ": " + error.what());
    }
  }
  std::erase_if(record_.waiting,
                [&](const WaitingNode& node) { return !waiting.contains({node.pause.node, node.pause.context}); });
  RunLog(vault_.store(), record_.request_id).put_entries(changes, first, entries);
}

bool Journal::begin(const FrameView& main, const Labels& labels) {
  if (!recorder_) return false;
  Map inputs;
  for (const PlanInput& input : plan_.inputs) {
    const Value& value = main.slots[input.slot].peek();
    if (!saved_header_) {
      try {
        inputs.set(input.name, savable(value, *input.type).plain());
      } catch (const Error& error) {
        throw InputError(plan_.schema.name + ": input " + in_quotes(input.name) + ": " + error.what());
      }
    } else if (answers_ == nullptr && digest(value) != digest(saved_header_->inputs.at(input.name))) {
      throw CheckpointError(subject() + " exists already, with another value of the input " + in_quotes(input.name) +
                            "; use a new request id");
    }
  }

  const RunLog log(vault_.store(), record_.request_id);
  Changes changes;
  if (answers_ != nullptr) take_answers(*answers_, changes);
  if (replay_only_) return false;
  const PlanIdentity& identity = PlanIdentity::of(plan_);
  if (!saved_header_) {
    RunHeader header{identity.name, labels.ids().session, labels.ids().user, options_.tags, std::move(inputs)};
    if (plan_.memory) {
      // What the session's version holds already is not stored again.
      const Map start = MemoryAccess::fields(read<Memory>(main.slots[plan_.memory->first_slot].peek()));
      for (const auto& changed : deltas_between(session_ ? session_->fields() : Map(), start))
        header.memory.set(changed.first, start.at(changed.first));
    }
    log.put_header(changes, header);
  }
  record_.status = RunStatus::running;
  record_.error.clear();
  log.put_record(changes, record_);
  saved_header_ ? vault_.store().write(std::move(changes))
                : vault_.plans().write_with(identity.name, identity.bytes, std::move(changes));
  written_ = true;
  // An answer is never acted on before it is safe.
  return vault_.waits_for_commits() || (answers_ != nullptr && !answers_->empty());
}

void Journal::note_firings(const std::vector<RuleFiring>& firings) {
  constexpr std::size_t most = 1000;  // for the session's version; the checkpoints and the trace have them all
  if (!session_ || firings_.size() >= most) return;
  firings_.insert(firings_.end(), firings.begin(), firings.end());
}

// Whether it adds a version.
bool Journal::advance_session(HeldSession& session, ResultData& result, Changes& changes) {
  const ManagerData& manager = *manager_;
  if (record_.produced_version != 0) {
    // The run has advanced the session before, and has now done better.
    const Memory earlier = session.memory(manager);
    MemoryUpdate merged = manager.enforce(earlier, read<Memory>(result.memory), ManagerData::Enforce::supersede);
    result.memory = wrap<Memory>(merged.memory);
    if (difference(earlier, merged.memory).empty()) return false;
    firings_ = std::move(merged.firings);
  }
  session.add_version(changes, read<Memory>(result.memory),
                      {0, {}, SessionVersion::Cause::run, record_.request_id, {}, std::move(firings_)});
  return true;
}

void Journal::end(ResultData& result) {
  if (replay_only_) {
    if (record_.produced_version == 0 || result.status != RunStatus::ok) return;
    result.memory = wrap<Memory>(
        manager_->restore(SessionLog(vault_.store(), record_.session_id).fields_at(record_.produced_version)));
    return;
  }
  Changes changes;
  RunRecord record = record_;
  if (recorder_) merge_pauses(record.waiting, *recorder_, result.status);
  if (session_) {
    session_->take_back();  // what a call that threw had added
    if (result.status == RunStatus::ok && advance_session(*session_, result, changes))
      record.produced_version = session_->head().version;
    // A resume that was stopped has not given up the questions that the run was waiting with.
    const bool still_waits = result.status == RunStatus::cancelled && !record.waiting.empty() &&
                             session_->head().paused_run == record.request_id;
    session_->set_paused_run(changes, result.status == RunStatus::paused || still_waits ? record.request_id : "");
  }
  if (recorder_) {
    record.status = result.status;
    record.error = result.failure.is_null() ? "" : traced_error(read<Failure>(result.failure).what());
    record.collected_failures = recorder_->collected_failures();
    RunLog(vault_.store(), record.request_id).put_record(changes, record);
    result.pauses = record.summary().pauses;
  }
  if (changes.empty()) return;
  vault_.store().write(std::move(changes));
  written_ = ended_ = true;
}

void Journal::settle() {
  if (written_) vault_.store().throw_if_failed();
  if (session_ && ended_) session_->committed();
}

}  // namespace cellflow::detail
