#include "runtime/durable/journal.hpp"

#include <algorithm>
#include <map>

#include "runtime/durable/plan_identity.hpp"
#include "state/encoding/binary.hpp"
#include "state/encoding/text.hpp"
#include "trace/checkpoints/deltas.hpp"
#include "trace/writer/run_trace.hpp"

namespace cellflow::detail {
namespace {

// Replaces `waiting` by the pauses that the run has reached. A run that was cut short may not have reached the nodes
// that were waiting already, so then those stay.
void merge_pauses(std::vector<WaitingNode>& waiting, const Recorder& recorder, RunStatus status) {
  std::vector<WaitingNode> found = status == RunStatus::ok ? std::vector<WaitingNode>() : recorder.pauses();
  if (status == RunStatus::failed || status == RunStatus::cancelled)
    found.insert(found.end(), waiting.begin(), waiting.end());
  const auto position = [](const WaitingNode& node) { return std::tie(node.pause.context, node.node); };
  std::ranges::stable_sort(found, {}, position);
  found.erase(std::ranges::unique(found, {}, position).begin(), found.end());
  waiting = std::move(found);
}

}  // namespace

std::string Journal::subject() const { return "the run " + in_quotes(options_.request_id); }

Journal::Journal(DurableStore& durable, const PlanData& plan, RunOptions options, const std::vector<Answer>* answers)
    : durable_(durable),
      plan_(plan),
      options_(std::move(options)),
      answers_(answers),
      manager_(plan.memory ? plan.memory->manager.get() : nullptr),
      is_durable_(options_.durable || plan.can_pause) {
  if (options_.request_id.empty()) options_.request_id = Labels({}, {}, {}).ids().request;
  record_ = {.request_id = options_.request_id,
             .workflow = plan.schema.name,
             .session_id = plan.memory ? options_.session_id : ""};
  if (options_.memory && !record_.session_id.empty()) {
    throw CheckpointError("a run in the session " + in_quotes(record_.session_id) +
                          " starts from the session's memory; set that with Session::start()");
  }
  if (is_durable_) PlanIdentity::of(plan);
}

void Journal::join_queues() {
  if (is_durable_ && !run_turn_) run_turn_.emplace(durable_.run_turns().join(options_.request_id));
  if (run_turn_ && !run_turn_->permit().held()) return;
  if (!session_turn_ && !record_.session_id.empty() && !replay_only_)
    session_turn_.emplace(durable_.session_turns().join(record_.session_id));
}

Permit* Journal::prepare(HeldPermits& permits) {
  join_queues();
  if (run_turn_ && !run_turn_->permit().held()) {
    durable_.run_turns().check_may_wait(*run_turn_, options_.request_id, permits);
    return &run_turn_->permit();
  }
  if (run_turn_ && !looked_up_) {
    looked_up_ = true;
    permits = permits.with(run_turn_->permit().semaphore());
    find_saved();
    if (replay_only_) session_turn_.reset();
    join_queues();
  }
  if (session_turn_ && !session_turn_->permit().held()) {
    durable_.session_turns().check_may_wait(*session_turn_, record_.session_id, permits);
    return &session_turn_->permit();
  }
  if (session_turn_) {
    permits = permits.with(session_turn_->permit().semaphore());
    open_session(std::move(*session_turn_));
  }
  if (saved_header_) load_saved();
  if (is_durable_ && !saved_header_)
    recorder_.emplace(durable_.store(), plan_, options_.request_id, Entries(), firings());
  return nullptr;
}

void Journal::find_saved() {
  const RunLog log(durable_.store(), options_.request_id);
  std::optional<RunRecord> saved = answers_ != nullptr ? log.record() : log.find_record();
  if (!saved) return;
  if (answers_ == nullptr && saved->session_id != record_.session_id) {
    throw CheckpointError(subject() + " exists already, with the session " + in_quotes(saved->session_id) +
                          "; use a new request id");
  }
  record_ = std::move(*saved);
  const RunHeader& header = saved_header_.emplace(log.header());
  if (const PlanIdentity& identity = PlanIdentity::of(plan_); identity.name != header.plan) {
    // The identity's name also changes when a variable is renamed, which does not matter. So the traits decide.
    if (const std::string changes = identity.changes_since(log.plan(header)); !changes.empty()) {
      throw CheckpointError("cannot resume " + subject() + ", since its plan has changed: " + changes);
    }
  }
  replay_only_ = record_.status == RunStatus::ok && !record_.collected_failures;
}

void Journal::load_saved() {
  const RunLog log(durable_.store(), record_.request_id);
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
  recorder_.emplace(durable_.store(), plan_, record_.request_id, log.entries(), firings());
}

void Journal::open_session(Turns::Turn turn) {
  HeldSession& session = session_.emplace(durable_, record_.session_id, std::move(turn));
  if (!saved_header_) {
    session.refuse_if_paused();
    MemoryUpdate loaded = manager_->load(session.memory(*manager_));
    options_.memory = loaded.memory;
    firings_.all = std::move(loaded.firings);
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
  RunLog(durable_.store(), record_.request_id).put_entries(changes, first, entries);
}

Map Journal::inputs_to_save(const FrameView& main) const {
  Map inputs;
  for (const PlanInput& input : plan_.inputs) {
    try {
      inputs.set(input.name, savable(main.slots[input.slot].peek(), *input.type).plain());
    } catch (const Error& error) {
      throw InputError(plan_.schema.name + ": input " + in_quotes(input.name) + ": " + error.what());
    }
  }
  return inputs;
}

void Journal::check_same_inputs(const FrameView& main, const RunHeader& saved) const {
  for (const PlanInput& input : plan_.inputs) {
    if (digest(main.slots[input.slot].peek()) == digest(saved.inputs.at(input.name))) continue;
    throw CheckpointError(subject() + " exists already, with another value of the input " + in_quotes(input.name) +
                          "; use a new request id");
  }
}

RunHeader Journal::new_header(const FrameView& main, const Labels& labels, Map inputs) {
  RunHeader header{.plan = PlanIdentity::of(plan_).name,
                   .session_id = labels.ids().session,
                   .user_id = labels.ids().user,
                   .tags = options_.tags,
                   .inputs = std::move(inputs)};
  if (!plan_.memory) return header;
  // What the session's version holds already is not stored again.
  const Map start = MemoryAccess::fields(read<Memory>(main.slots[plan_.memory->first_slot].peek()));
  for (const auto& changed : deltas_between(session_ ? session_->fields() : Map(), start))
    header.memory.set(changed.first, start.at(changed.first));
  return header;
}

bool Journal::begin(const FrameView& main, const Labels& labels) {
  if (!recorder_) return false;
  Map inputs;
  if (!saved_header_) {
    inputs = inputs_to_save(main);
  } else if (answers_ == nullptr) {
    check_same_inputs(main, *saved_header_);
  }

  const RunLog log(durable_.store(), record_.request_id);
  Changes changes;
  if (answers_ != nullptr) take_answers(*answers_, changes);
  if (replay_only_) return false;
  if (!saved_header_) log.put_header(changes, new_header(main, labels, std::move(inputs)));
  record_.status = RunStatus::running;
  record_.error.clear();
  log.put_record(changes, record_);
  if (saved_header_) {
    durable_.store().write(std::move(changes));
  } else {
    const PlanIdentity& identity = PlanIdentity::of(plan_);
    durable_.plans().write_with(identity.name, identity.bytes, std::move(changes));
  }
  written_ = true;
  // An answer is never acted on before it is safe.
  return durable_.waits_for_commits() || (answers_ != nullptr && !answers_->empty());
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

void Journal::end(RunEnding& ending) {
  if (replay_only_) {
    if (record_.produced_version == 0 || ending.status != RunStatus::ok) return;
    ending.memory = wrap<Memory>(
        manager_->restore(SessionLog(durable_.store(), record_.session_id).fields_at(record_.produced_version)));
    return;
  }
  Changes changes;
  RunRecord record = record_;
  if (recorder_) merge_pauses(record.waiting, *recorder_, ending.status);
  if (session_) {
    session_->forget_uncommitted();  // an earlier call of end() may have thrown after it had added a version
    if (ending.status == RunStatus::ok && advance_session(*session_, ending, changes))
      record.produced_version = session_->head().version;
    // A resume that was stopped has not given up the questions that the run was waiting with.
    const bool still_waits = ending.status == RunStatus::cancelled && !record.waiting.empty() &&
                             session_->head().paused_run == record.request_id;
    session_->set_paused_run(changes, ending.status == RunStatus::paused || still_waits ? record.request_id : "");
  }
  if (recorder_) {
    record.status = ending.status;
    record.error = ending.failure.is_null() ? "" : traced_error(read<Failure>(ending.failure).what());
    record.collected_failures = recorder_->collected_failures();
    RunLog(durable_.store(), record.request_id).put_record(changes, record);
    ending.pauses = record.summary().pauses;
  }
  if (changes.empty()) return;
  durable_.store().write(std::move(changes));
  written_ = true;
  ended_ = true;
}

void Journal::settle() {
  if (written_) durable_.store().throw_if_failed();
  if (session_ && ended_) session_->committed();
}

}  // namespace cellflow::detail
