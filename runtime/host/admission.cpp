#include "runtime/host/admission.hpp"

#include <new>
#include <optional>

#include "runtime/host/after_fork.hpp"
#include "runtime/nodes/failures.hpp"
#include "runtime/threads/thread_stack.hpp"

namespace cellflow::detail {

void Admission::gather() {
  engine_.registry.check_open(nested_);
  if (request_.options.trace_level) check_level(trace_level(), engine_.writer != nullptr);
  if (engine_.is_inherited()) check_run_after_fork(engine_, plan(), request_.options, request_.submitted);
  if (!request_.submitted && ThreadScope::any()) join_waiting_runs();
  if (!plan().resources.empty()) resources_ = engine_.capacity.resources_of(plan(), permits_);
  if (Journal::is_needed(plan(), request_.options)) {
    journal_ =
        std::make_unique<Journal>(engine_.durable.for_writing(), plan(), request_.options, request_.resumption, stop());
  } else if (engine_.writer) {
    engine_.durable.for_writing();  // The run's trace needs a database that works.
  }
  connect_stop();
  if (engine_.capacity.cap()) join_the_cap();
  if (!cap_permit_ || cap_permit_->held()) admit();
}

// A nested run() uses the stack of the thread that calls it, above the runs that wait for it there.
void Admission::join_waiting_runs() {
  constexpr std::uint32_t most_nested = 5000;
  constexpr std::uint32_t surely_fit = 8;
  permits_ = ThreadScope::held_permits();
  permits_.add_waiting_run();
  const std::uint32_t depth = permits_.waiting_runs();
  if (depth <= surely_fit) return;
  const auto refuse = [&](const std::string& why) {
    throw Error(plan().schema.name + " was refused: it would be nested in " + std::to_string(depth) + " runs, " + why);
  };
  if (depth > most_nested) refuse("and the limit is " + std::to_string(most_nested) + "; does its recursion end?");
  if (is_stack_nearly_full()) refuse("and this thread's stack is nearly full; does its recursion end?");
}

inline void Admission::connect_stop() {
  const RunOptions& given = request_.options;
  // A submitted run can be cancelled through its handle, so it needs a token of its own if anything looks at one.
  const bool looks_at_token = plan().can_read_stop_token || journal_ || engine_.capacity.cap();
  if (plan().has_policies || plan().waits || given.on_event || (request_.submitted && looks_at_token))
    stop().own_a_token();
  if (given.stop_token.stop_possible()) stop().follow(given.stop_token);
  if (given.deadline) stop().expire_at(engine_.timers, *given.deadline, StopState::Reason::deadline);
}

// The runs in flight may all be waiting for nested runs of their own. So a nested run() shares its caller's permit, and
// a nested submit() never queues.
void Admission::join_the_cap() {
  const std::shared_ptr<AsyncSemaphore>& cap = engine_.capacity.cap();
  if (!request_.submitted && (nested_ || permits_.has(cap.get()))) return;
  const bool was_accepted_before = journal_ && journal_->is_automatic();
  cap_permit_ = was_accepted_before ? std::make_unique<Permit>(cap) : engine_.capacity.request_permit(plan(), !nested_);
  permits_ = permits_.with(cap);
}

void Admission::join_queues() noexcept {
  try {
    journal_->join_queues();
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): next_wait() tries again
  }
}

// A run with a Journal waits for a commit at its end, and perhaps after each node.
TaskGroup::Waits Admission::waits_with_journal() const noexcept {
  const bool waits_after_nodes = plan().can_pause || (journal_->is_durable() && engine_.durable.waits_for_commits());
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
  auto trace = std::make_unique<RunTrace>(trace_level(), engine_.writer, buffer, plan().shape, core.labels(),
                                          engine_.executor.threads(), options().traceparent);
  core.set_log(trace->take_log());
  result.run_id = trace->id();
  return trace;
}

// Such a run has a row in the trace like any other, but no checkpoints.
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
