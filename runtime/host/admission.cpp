#include "runtime/host/admission.hpp"

#include "runtime/host/engine.hpp"
#include "runtime/nodes/failures.hpp"
#include "state/encoding/text.hpp"
#include "trace/writer/run_trace.hpp"

namespace cellflow::detail {

Admission::Admission(Engine& engine, const Request& request)
    : engine_(engine), request_(request), nested_(ThreadScope::any() && ThreadScope::in_a_run_of(engine)) {
  engine.intake().check_open(nested_);
  if (!request.submitted && ThreadScope::any()) holdings_ = ThreadScope::holdings();
  if (!plan()->resources.empty()) find_resources();
  if (Journal::is_needed(*plan(), request.options))
    journal_ = std::make_unique<Journal>(engine.vault(), *plan(), request.options, request.answers);
  set_up_halt();
  if (engine.cap()) take_a_place(engine.cap());
  if (!place_ || place_->held()) admit();
}

// The count goes before the turns, and they before the place, so that the next run finds all three free.
Admission::~Admission() {
  if (admitted_) request_.counters.count_released();
}

void Admission::find_resources() {
  for (const std::string& name : plan()->resources) {
    const auto refuse = [&](const std::string& why) {
      throw ResourceError(plan()->schema.name + " uses the resource " + in_quotes(name) + why);
    };
    const auto found = engine_.resources().find(name);
    if (found == engine_.resources().end()) {
      std::vector<std::string> names;
      for (const auto& resource : engine_.resources()) names.push_back(resource.first);
      refuse(", which is not in RuntimeOptions::resources" + suggestion(name, names));
    }
    if (holdings_.has(found->second.get()))
      refuse(", which the node that runs it holds, so it could wait for ever; let only one of the two use it");
    resources_.push_back(found->second);
  }
}

void Admission::set_up_halt() {
  const RunOptions& given = request_.options;
  if (plan()->has_policies || plan()->waits) halt().own_a_token();
  if (request_.submitted) halt().follow_shutdown(engine_.intake().shutdown_token());
  if (given.stop_token.stop_possible()) halt().follow(given.stop_token);
  if (given.deadline) halt().expire_at(engine_.timers(), *given.deadline, StopState::Reason::deadline);
}

// Runs in flight may all be waiting for runs of their own. So a nested run() shares its caller's place, and a nested
// submit() never queues.
void Admission::take_a_place(const std::shared_ptr<AsyncSemaphore>& cap) {
  if (!request_.submitted && (nested_ || holdings_.has(cap.get()))) return;
  const Limits& limits = engine_.limits();
  place_ = std::make_unique<Permit>(cap, nullptr, nested_ ? 0 : limits.max_queued);
  if (place_->turned_away()) {
    throw Overloaded(
        plan()->schema.name + " was refused: " + std::to_string(limits.max_in_flight) + " runs are in flight, and " +
        (nested_ ? "one that a node submits cannot queue" : std::to_string(limits.max_queued) + " are queued") +
        "; try again later");
  }
  holdings_ = holdings_.with(cap);
}

void Admission::admit() noexcept {
  if (std::exchange(admitted_, true)) return;
  request_.counters.count_admitted();
  try {
    if (journal_) journal_->line_up();
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): next_wait() tries again
  }
}

Permit* Admission::next_wait() {
  if (place_ && !place_->held()) return place_.get();
  admit();
  return journal_ ? journal_->prepare(holdings_) : nullptr;
}

std::vector<std::shared_ptr<AsyncSemaphore>> Admission::gates() const {
  std::vector<std::shared_ptr<AsyncSemaphore>> all = resources_;
  if (journal_) all.push_back(engine_.vault().run_turns().gate(options().request_id));
  if (journal_ && journal_->has_session()) all.push_back(engine_.vault().session_turns().gate(options().session_id));
  return all;
}

// It has a row in the trace like any other run, and nothing that is saved changes.
std::shared_ptr<ResultData> Admission::end_unstarted() const {
  const PlanData& planned = *plan();
  std::shared_ptr<ResultData> result = make_result();
  result->state.add_tags(options().tags);
  result->status = RunStatus::cancelled;
  result->failure = stopped_before_start(planned, halt().reason_by_now());
  result->has_no_outputs = true;
  if (planned.memory) result->memory = result->failure;

  StateCore& core = StateCore::of(result->state);
  std::optional<TraceQueue::Claim> claim;
  const TraceQueue::Claim* buffer = engine_.writer() ? &claim.emplace(engine_.writer()->buffers()) : nullptr;
  RunTrace trace(engine_.level(), engine_.writer(), buffer, planned.shape, core.labels(), engine_.arena().threads(),
                 options().traceparent);
  core.set_log(trace.take_log());
  result->run_id = trace.id();
  trace.finish(buffer, to_string(result->status), read<Failure>(result->failure).what(), core.labels());
  core.end_run();
  return result;
}

}  // namespace cellflow::detail
