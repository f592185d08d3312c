#include "runtime/nodes/attempt_task.hpp"

#include <cmath>

#include "runtime/durable/recorder.hpp"
#include "state/encoding/binary.hpp"

namespace cellflow::detail {
namespace {

// `noise` may be any number that differs between calls.
std::chrono::nanoseconds backoff(const Retry& retry, std::uint64_t failures, std::uint64_t noise) noexcept {
  if (retry.backoff.nanoseconds().count() == 0) return {};
  constexpr double longest = 0x1p62;
  const double grown = static_cast<double>(retry.backoff.nanoseconds().count()) *
                       std::pow(retry.factor, static_cast<double>(failures - 1));
  const double whole = std::min({grown, static_cast<double>(retry.max_backoff.nanoseconds().count()), longest});
  const double chance = static_cast<double>(combine_digests(noise, ticks_now()) >> 11U) * 0x1p-53;
  return std::chrono::nanoseconds(static_cast<std::int64_t>(whole * (1 - (retry.jitter * chance))));
}

}  // namespace

AttemptTask::AttemptTask(BlockRun& outer, std::uint32_t node)
    : outer_(outer), index_(node), node_(outer.run().plan().nodes[node]), policy_(*node_.policy), sleeper_([this] {
        run().inbox()->post(*this);
      }) {}

Task* AttemptTask::start(TaskRunner& /*worker*/, Task& parent) noexcept {
  parent_ = &parent;
  attempts_ = 0;
  falling_back_ = false;
  return this;
}

// Inside a node that is retried, the numbers go on from those of its earlier attempts, so that no two spans share one.
std::uint32_t AttemptTask::attempt_number() const noexcept {
  const std::uint64_t most = std::uint64_t{policy_.retry.retries} + (policy_.fallback ? 2 : 1);
  return static_cast<std::uint32_t>(((place().attempt - 1) * most) + attempts_);
}

Task* AttemptTask::resume(TaskRunner& worker) noexcept {
  sleeper_.get_up();
  if (in_attempt_) return proceed(worker);
  if (halt().stopped() || place().is_moot()) return give_up(cancellation(run().plan(), index_, place()));
  if (attempts_ != 0 && worker.slice_is_over()) return worker.step_aside(*this);
  in_attempt_ = true;
  ++attempts_;
  if (run().records_spans()) span_.open(run(), worker, attempt_number());
  return falling_back_ ? fall_back(worker) : proceed(worker);
}

std::shared_ptr<Attempt> AttemptTask::make_attempt(const Function& function, std::span<const Operand> arguments) const {
  Attempt::Facts facts{run().result(),   index_,        to_context(place().path),
                       attempt_number(), last_failure_, key_digest(run(), index_, place())};
  auto attempt = std::make_shared<Attempt>(std::move(facts), function, arguments, place(), run().engine().timers());
  attempt->terms = run().job_terms();
  return attempt;
}

void AttemptTask::close_span(TaskRunner& worker, SpanNotes* notes, const Value& failure) const noexcept {
  if (run().records_spans()) span_.close(outer_, worker, index_, notes, failure);
}

Task* AttemptTask::conclude(TaskRunner& worker, Attempt::Verdict verdict) noexcept {
  const PlanData& plan = run().plan();
  if (verdict.began && run().records_spans()) span_.restart_at(run(), *verdict.began);
  try {
    for (const std::string& tag : verdict.notes.tags) run().core().labels().add_tag(tag);
    if (falling_back_) verdict.notes.set_metadata("fallback", true);
  } catch (...) {
    return failed(worker, current_failure(), &verdict.notes);
  }
  switch (verdict.end) {
    case Attempt::End::value: return publish(worker, verdict);
    case Attempt::End::error: return failed(worker, failure_from(verdict.error, plan, index_, place()), &verdict.notes);
    case Attempt::End::timeout: return failed(worker, timing_out(plan, index_, place()), &verdict.notes);
    default: return failed(worker, cancellation(plan, index_, place()), &verdict.notes);
  }
}

Task* AttemptTask::publish(TaskRunner& worker, Attempt::Verdict& verdict) noexcept {
  Recorder* recorder = run().recorder();
  try {
    if (recorder != nullptr) recorder->record(index_, place(), verdict.outputs, &verdict.notes);
  } catch (...) {  // the node's work is done, so neither doing it again nor a fallback would be right
    const Value failure = current_failure();
    close_span(worker, &verdict.notes, failure);
    return give_up(failure);
  }
  for (Slot* slot = place().slots + node_.first_output; Value & output : verdict.outputs)
    (slot++)->publish(std::move(output));
  Task* parent = succeeded(worker, &verdict.notes);
  return recorder != nullptr ? run().after_checkpoint(*parent) : parent;
}

Task* AttemptTask::succeeded(TaskRunner& worker, SpanNotes* notes) noexcept {
  in_attempt_ = false;
  last_failure_ = {};
  settle();
  outer_.skip_the_rest_of(node_);
  close_span(worker, notes, {});
  return parent_;
}

Task* AttemptTask::failed(TaskRunner& worker, Value failure, SpanNotes* notes) noexcept {
  in_attempt_ = false;
  last_failure_ = std::move(failure);
  const auto& error = read<Failure>(last_failure_);
  const Retry& retry = policy_.retry;
  const bool goes_on = error.kind() == Failure::Kind::failed && !falling_back_;
  bool retries = false;
  try {
    retries = goes_on && attempts_ <= retry.retries && (!retry.when || retry.when(error));
  } catch (...) {
    close_span(worker, notes, last_failure_);
    return give_up(current_failure());
  }
  falling_back_ = goes_on && !retries && policy_.fallback;
  if (retries || falling_back_) span_.supersede();
  close_span(worker, notes, last_failure_);
  return retries ? after_backoff() : falling_back_ ? this : give_up(last_failure_);
}

Task* AttemptTask::after_backoff() noexcept {
  const std::chrono::nanoseconds wait = backoff(policy_.retry, attempts_, std::bit_cast<std::uintptr_t>(this));
  if (wait.count() == 0) return this;
  try {
    return sleeper_.wait_until(run().engine().timers(), instant_after(wait), halt().token()) ? this : nullptr;
  } catch (...) {
    return give_up(current_failure());
  }
}

Task* AttemptTask::fall_back(TaskRunner& worker) noexcept {
  std::shared_ptr<Attempt> attempt;
  try {
    attempt = make_attempt(*policy_.fallback, policy_.fallback_arguments);
  } catch (...) {
    return failed(worker, current_failure(), nullptr);
  }
  sleeper_.on_stop(halt().token(), [&called = *attempt] { called.request_stop(); });
  attempt->call({});
  sleeper_.get_up();
  return conclude(worker, attempt->take_verdict());
}

Task* AttemptTask::give_up(const Value& failure) noexcept {
  in_attempt_ = false;
  settle();
  outer_.note_failure(node_, failure);
  last_failure_ = {};
  return parent_;
}

}  // namespace cellflow::detail
