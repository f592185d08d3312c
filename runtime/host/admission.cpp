#include "runtime/host/admission.hpp"

#include <new>
#include <optional>

#include "runtime/nodes/failures.hpp"

namespace cellflow::detail {

Admission::Admission(Engine& engine, const Request& request)
    : engine_(engine), request_(request), nested_(ThreadScope::any() && ThreadScope::in_a_run_of(engine.thread_owner)) {
  engine.registry.check_open(nested_);
  if (!request.submitted && ThreadScope::any()) permits_ = ThreadScope::held_permits();
  if (!plan().resources.empty()) resources_ = engine.capacity.resources_of(plan(), permits_);
  if (Journal::is_needed(plan(), request.options))
    journal_ = std::make_unique<Journal>(engine.durable, plan(), request.options, request.answers);
  connect_stop();
  if (engine.capacity.cap()) join_the_cap();
  if (!cap_permit_ || cap_permit_->held()) admit();
}

// The count is released first, then the turns, and then the permit under the cap. So the run that gets that permit
// finds all three free.
Admission::~Admission() {
  if (admitted_) request_.counters.count_released();
}

void Admission::connect_stop() {
  const RunOptions& given = request_.options;
  if (plan().has_policies || plan().waits) stop().own_a_token();
  if (request_.submitted) stop().follow_shutdown(engine_.registry.shutdown_token());
  if (given.stop_token.stop_possible()) stop().follow(given.stop_token);
  if (given.deadline) stop().expire_at(engine_.timers, *given.deadline, StopState::Reason::deadline);
}

// The runs in flight may all be waiting for nested runs of their own. So a nested run() shares its caller's permit, and
// a nested submit() never queues.
void Admission::join_the_cap() {
  const std::shared_ptr<AsyncSemaphore>& cap = engine_.capacity.cap();
  if (!request_.submitted && (nested_ || permits_.has(cap.get()))) return;
  cap_permit_ = engine_.capacity.request_permit(plan(), !nested_);
  permits_ = permits_.with(cap);
}

void Admission::admit() noexcept {
  if (admitted_) return;
  admitted_ = true;
  request_.counters.count_admitted();
  try {
    if (journal_) journal_->join_queues();
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): next_wait() tries again
  }
}

Permit* Admission::next_wait() {
  if (cap_permit_ && !cap_permit_->held()) return cap_permit_.get();
  admit();
  return journal_ ? journal_->prepare(permits_) : nullptr;
}

// A run with a Journal waits for a commit at its end, and perhaps after each node.
TaskGroup::Waits Admission::waits_with_journal() const noexcept {
  const bool waits_after_nodes = journal_->is_durable() && engine_.durable.waits_for_commits();
  return plan().waits || waits_after_nodes ? TaskGroup::Waits::anywhere : TaskGroup::Waits::at_the_ends;
}

std::vector<std::shared_ptr<AsyncSemaphore>> Admission::needed_semaphores() const {
  std::vector<std::shared_ptr<AsyncSemaphore>> all = resources_;
  if (!journal_) return all;
  all.push_back(engine_.durable.run_turns().semaphore(options().request_id));
  if (journal_->has_session()) all.push_back(engine_.durable.session_turns().semaphore(options().session_id));
  return all;
}

std::unique_ptr<RunTrace> Admission::start_trace(ResultData& result, const TraceQueue::Claim* buffer) const {
  StateCore& core = StateCore::of(result.state);
  auto trace = std::make_unique<RunTrace>(engine_.trace_level, engine_.writer, buffer, plan().shape, core.labels(),
                                          engine_.executor.threads(), options().traceparent);
  core.set_log(trace->take_log());
  result.run_id = trace->id();
  return trace;
}

// Such a run has a row in the trace like any other, but it changes nothing that is saved.
std::shared_ptr<ResultData> Admission::end_unstarted() const {
  std::shared_ptr<ResultData> result = make_result();
  result->state.add_tags(options().tags);
  result->has_no_outputs = true;
  RunEnding& ending = result->ending;
  ending.status = RunStatus::cancelled;
  ending.failure = stopped_before_start(plan(), stop().reason_by_now());
  if (plan().memory) ending.memory = ending.failure;

  std::optional<TraceQueue::Claim> claim;
  if (engine_.writer) claim.emplace(engine_.writer->buffers());
  const TraceQueue::Claim* buffer = claim ? &*claim : nullptr;
  const std::unique_ptr<RunTrace> trace = start_trace(*result, buffer);
  StateCore& core = StateCore::of(result->state);
  trace->finish(buffer, to_string(ending.status), read<Failure>(ending.failure).what(), core.labels());
  core.end_run();
  return result;
}

}  // namespace cellflow::detail
