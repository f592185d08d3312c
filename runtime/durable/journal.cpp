// The members of Journal that lead up to a run's first node.
#include "runtime/durable/journal.hpp"

#include <algorithm>

#include "runtime/durable/log_rewriting.hpp"
#include "runtime/durable/plan_identity.hpp"
#include "runtime/durable/saved_runs.hpp"
#include "state/encoding/binary.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {

std::string Journal::subject() const { return "the run " + in_quotes(options_.request_id); }

Journal::Journal(DurableStore& durable, const PlanData& plan, RunOptions options, const Resumption* resumption,
                 StopState& stop)
    : durable_(durable),
      plan_(plan),
      options_(std::move(options)),
      resumption_(resumption),
      stop_(stop),
      manager_(plan.memory ? plan.memory->manager.get() : nullptr) {
  if (options_.request_id.empty()) options_.request_id = Labels({}, {}, {}).ids().request;
  record_ = {.request_id = options_.request_id,
             .workflow = plan.schema.name,
             .session_id = plan.memory ? options_.session_id : "",
             .has_started = false};
  if (options_.memory && !record_.session_id.empty()) {
    throw CheckpointError("a run in the session " + in_quotes(record_.session_id) +
                          " starts from the session's memory; set that with Session::start()");
  }
  if (!makes_durable(plan, options_)) return;
  record_.plan = PlanIdentity::of(plan).name;
  request_.emplace(durable, record_, resumption, stop);
}

void Journal::join_queues() {
  if (request_ && !run_turn_) run_turn_.emplace(durable_.owner().run_turns().join(options_.request_id));
  if (run_turn_ && !run_turn_->permit().held()) return;
  if (!session_turn_ && !record_.session_id.empty() && course_ == Course::run)
    session_turn_.emplace(durable_.owner().session_turns().join(record_.session_id));
}

Permit* Journal::prepare(HeldPermits& permits) {
  if (last_chance_) return last_chance_->held() ? nullptr : last_chance_.get();
  join_queues();
  if (run_turn_ && !run_turn_->permit().held()) {
    durable_.owner().run_turns().check_may_wait(*run_turn_, options_.request_id, permits);
    return &run_turn_->permit();
  }
  if (run_turn_ && !looked_up_) {
    permits = permits.with(run_turn_->permit().semaphore());
    find_saved();
    if (course_ != Course::run) session_turn_.reset();
    join_queues();
  }
  if (session_turn_ && !session_turn_->permit().held()) {
    durable_.owner().session_turns().check_may_wait(*session_turn_, record_.session_id, permits);
    return &session_turn_->permit();
  }
  if (session_turn_) {
    permits = permits.with(session_turn_->permit().semaphore());
    open_session(std::move(*session_turn_));
  }
  if (saved_header_) load_saved(*saved_header_);
  if (request_) {
    const bool replays = has_record_ && course_ != Course::saved_outputs;
    count_crashes(
        recorder_.emplace(durable_.store(), plan_, record_.request_id, replays ? &record_ : nullptr, firings()));
  }
  return last_chance_ && !last_chance_->held() ? last_chance_.get() : nullptr;
}

// NOLINTBEGIN(bugprone-unchecked-optional-access): only a durable run gets here, and that has a request
void Journal::find_saved() {
  request_->take_over_interrupted();
  std::optional<RunRecord> saved = log().find_record();
  const SavedRequest* const unstarted = saved || resumption_ == nullptr ? nullptr : request_->with_header();
  // NOLINTEND(bugprone-unchecked-optional-access)
  if (saved && resumption_ == nullptr && saved->session_id != record_.session_id) {
    throw CheckpointError(subject() + " exists already, with the session " + in_quotes(saved->session_id) +
                          "; use a new request id");
  }
  has_record_ = saved.has_value();
  if (saved) {
    saved_header_ = log().header();
    record_ = std::move(*saved);
  } else if (unstarted != nullptr) {
    saved_header_ = unstarted->header;
    record_ = record_of_request(*unstarted);
  }
  looked_up_ = true;
  if (resumption_ != nullptr) check_still_waits();
  if (!saved_header_) {
    if (resumption_ != nullptr) log().record();  // It throws, saying that there is no such run.
    return;
  }
  record_.plan = saved_header_->plan;
  if (record_.is_finished()) course_ = plan_.version.saves_outputs ? Course::saved_outputs : Course::replay;
  check_plan(*saved_header_);
}

// Where a run that ends ok is final, so is one that fails, unless a resume without answers asks for it.
void Journal::check_still_waits() const {
  const bool has_failed_for_good = plan_.version.saves_outputs && record_.status == RunStatus::failed;
  bool waits = resumption_->answers.empty() || !has_failed_for_good;
  if (is_automatic()) waits = saved_header_ && !record_.is_withdrawn && !has_failed_for_good;
  if (resumption_->timer) waits = waits && record_.status == RunStatus::paused;
  if (const std::optional<SavedRequest>& recovered = resumption_->recovered) {  // Another request may have ended it.
    waits = waits && std::ranges::count(log().requests(), recovered->serial, &SavedRequest::serial) != 0;
  }
  if (!waits) throw NoLongerWaiting(subject() + " no longer waits");
}

// The identity's name also changes when a variable is renamed, which does not matter. So the traits decide.
void Journal::check_plan(RunHeader& header) {
  const PlanIdentity& identity = PlanIdentity::of(plan_);
  if (identity.name == header.plan || course_ == Course::saved_outputs) return;
  const PlanRecord saved = RunLog::plan(durable_.store(), header.plan);
  std::string changes = identity.changes_since(saved);
  if (changes.empty()) return;
  const std::string others = identity.changes_besides_additions(saved);
  const bool allows_additions = resumption_ != nullptr && resumption_->allows_additions && course_ == Course::run;
  has_additions_ = allows_additions && others.empty();
  if (has_additions_) return;
  if (allows_additions && resumption_->restarts_if_changed) {
    move_to_plan(durable_, plan_, header, record_, /*keeps_checkpoints=*/false);
    has_record_ = true;
    return;
  }
  if (allows_additions) changes = others;
  throw CheckpointError("cannot resume " + subject() + ", since its plan has changed: " + changes);
}

void Journal::load_saved(RunHeader& header) {
  if (has_additions_) move_to_plan(durable_, plan_, header, record_);
  const bool starts_from_session = !record_.has_started && has_session();
  if (plan_.memory && !starts_from_session && course_ != Course::saved_outputs) {
    const ManagerData& manager = *manager_;
    const Memory start = manager.restore(log().base_memory(header, record_));
    if (options_.memory && !difference(start, manager.load(*options_.memory).memory).empty()) {
      throw CheckpointError(subject() + " exists already, and started from another memory; use a new request id");
    }
    options_.memory = start;
  }
  options_.session_id = header.session_id;
  options_.user_id = header.user_id;
  options_.tags.insert(options_.tags.begin(), header.tags.begin(), header.tags.end());
}

// On its last chance a run is recovered apart from the others that are on theirs. So a run that crashes the process
// does not use up the chances of those that were going on beside it.
void Journal::count_crashes(const Recorder& recorder) {
  if (!has_record_ || record_.status != RunStatus::running) return;
  // An attempt that this Runtime has started can only have been cut short by a failure of the disk.
  if (record_.time >= durable_.owner().made_at()) return;
  crashes_ = recorder.saved_entries() > record_.entries_before ? 1 : record_.crashes + 1;
  if (!is_automatic()) return;
  if (crashes_ >= durable_.owner().max_crashes()) {
    throw CheckpointError(subject() + " was given up, since the process has died under it " + std::to_string(crashes_) +
                          " times in a row; resume() tries it again");
  }
  if (crashes_ + 1 == durable_.owner().max_crashes())
    last_chance_ = std::make_unique<Permit>(durable_.owner().last_chances());
}

void Journal::open_session(Turns::Turn turn) {
  HeldSession& session = session_.emplace(durable_, record_.session_id, std::move(turn));
  if (record_.has_started) check_session_is_as_left(session);
  if (record_.has_started) return;
  const std::string& holder = session.head().paused_run;
  const bool may_queue = options_.queue_if_session_held || is_automatic() || record_.place_in_line != 0;
  if (may_queue && !holder.empty() && holder != record_.request_id) {
    course_ = Course::stand_in_line;
    return;
  }
  session.refuse_if_paused(request_ ? record_.request_id : "");
  MemoryUpdate loaded = manager_->load(session.memory(*manager_));
  options_.memory = loaded.memory;
  firings_.all = std::move(loaded.firings);
  record_.base_version = session.head().version;
}

// A run that was interrupted must not be lost just because its session has been used since.
void Journal::check_session_is_as_left(HeldSession& session) {
  const std::uint64_t expected = std::max(record_.base_version, record_.produced_version);
  const SessionHead& head = session.head();
  if (head.version == expected && (head.paused_run.empty() || head.paused_run == record_.request_id)) return;
  const bool was_interrupted =
      is_automatic() || (durable_.owner().is_resumed_by_caller() && record_.status != RunStatus::failed);
  if (saved_header_ && was_interrupted && record_.produced_version == 0) {
    if (std::exchange(has_additions_, false)) move_to_plan(durable_, plan_, *saved_header_, record_);
    forget_use_of_memory(durable_, plan_, *saved_header_, record_);
    return;
  }
  if (head.version != expected) {
    throw CheckpointError("cannot resume " + subject() + ", since the session " + in_quotes(session.id()) +
                          " has moved on from version " + std::to_string(expected) + " to " +
                          std::to_string(head.version) + "; fork the run instead");
  }
  session.refuse_if_paused(record_.request_id);
}

Inputs Journal::saved_inputs() const {
  Inputs inputs;
  if (!saved_header_) return inputs;
  for (const auto& [name, value] : saved_header_->inputs) inputs.emplace_back(name, value);
  return inputs;
}

Map Journal::inputs_to_save(const FrameView& main) const {
  Map inputs;
  for (const PlanInput& input : plan_.inputs)
    inputs.set(input.name, input_to_save(plan_, input, main.slots[input.slot].peek()));
  return inputs;
}

void Journal::check_same_inputs(const FrameView& main, const RunHeader& saved) const {
  for (const PlanInput& input : plan_.inputs) {
    const Value* const before = saved.inputs.find(input.name);
    if (before == nullptr || digest(main.slots[input.slot].peek()) == digest(*before)) continue;
    throw CheckpointError(subject() + " exists already, with another value of the input " + in_quotes(input.name) +
                          "; use a new request id");
  }
}

RunHeader Journal::new_header(const FrameView& main, const Labels& labels) {
  RunHeader header{.plan = record_.plan,
                   .session_id = labels.ids().session,
                   .user_id = labels.ids().user,
                   .tags = saved_header_ ? saved_header_->tags : options_.tags,
                   .inputs = saved_header_ ? saved_header_->inputs : inputs_to_save(main)};
  if (!plan_.memory || course_ == Course::stand_in_line) return header;
  const auto& start = read<Memory>(main.slots[plan_.memory->first_slot].peek());
  if (!session_) {
    header.memory = MemoryAccess::fields(start);
    return header;
  }
  // What the session's version holds already is not stored again.
  for (const auto& changed : session_->deltas_to(start)) header.memory.set(changed.first, start.at(changed.first));
  return header;
}

void Journal::note_start(Changes& changes, const RunRequest& request, const Recorder& recorder) {
  record_.error.clear();
  record_.is_withdrawn = false;
  if (course_ == Course::stand_in_line && session_) {
    if (record_.place_in_line == 0)
      record_.place_in_line = session_->log().join_line(changes, {request.serial(), record_.request_id, record_.plan});
    record_.status = RunStatus::paused;
    record_.timer = Time();  // See HeldSession::release().
    return;
  }
  let_go(changes, record_, nullptr);
  record_.place_in_line = 0;
  record_.has_started = true;
  record_.status = RunStatus::running;
  record_.crashes = crashes_;
  record_.entries_before = recorder.saved_entries();
}

bool Journal::begin(const FrameView& main, const Labels& labels) {
  if (!recorder_ || !request_) return false;
  Recorder& recorder = *recorder_;
  RunRequest& request = *request_;
  if (saved_header_ && resumption_ == nullptr) check_same_inputs(main, *saved_header_);
  const bool has_finished = course_ == Course::replay || course_ == Course::saved_outputs;
  Changes changes;
  if (!record_.has_started) log().put_header(changes, new_header(main, labels));
  const bool has_answers = request.give_answers_to(*recorder.waits(), plan_);
  request.add_take_over(changes);
  if (has_finished) {
    request.add_end(changes);
    if (!changes.empty()) write(std::move(changes));
    return false;
  }
  note_start(changes, request, recorder);
  request.add_start(changes);
  log().put_record(changes, record_);
  if (saved_header_) {
    durable_.store().write(std::move(changes));
  } else {
    const PlanIdentity& identity = PlanIdentity::of(plan_);
    durable_.plans().write_with(identity.name, identity.bytes, std::move(changes));
  }
  written_ = true;
  recorder.waits()->start();
  if (plan_.can_pause && course_ == Course::run) request.take_answers_in(recorder.waits());
  // An answer is never acted on before it is safe, and a crash counts only if the start was saved.
  return durable_.owner().waits_for_commits() || has_answers || is_automatic();
}

}  // namespace cellflow::detail
