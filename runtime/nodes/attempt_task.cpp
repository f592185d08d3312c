#include "runtime/nodes/attempt_task.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "runtime/nodes/commit_wait.hpp"
#include "runtime/nodes/hand_over.hpp"
#include "state/encoding/binary.hpp"

namespace cellflow::detail {
namespace {

// Returns how long to wait after so many failures. `noise` seeds the jitter, and may be any number that differs between
// the callers.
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
    : outer_(outer), index_(node), node_(outer.run().plan.nodes[node]), policy_(*node_.policy), wait_([this] {
        run().tasks.post(*this);
      }) {}

Task* AttemptTask::start(TaskRunner& /*runner*/, Task& parent) noexcept {
  parent_ = &parent;
  attempts_ = 0;
  falling_back_ = false;
  return this;
}

// Inside a node that is retried, the numbers go on from those of its earlier attempts, so that no two spans share one.
std::uint32_t AttemptTask::attempt_number() const noexcept {
  const std::uint64_t most = std::uint64_t{policy_.retry.retries} + (policy_.fallback ? 2 : 1);
  const std::uint64_t number = ((view().attempt - 1) * most) + attempts_;
  return static_cast<std::uint32_t>(std::min<std::uint64_t>(number, UINT32_MAX));  // A deep recursion can get there.
}

Task* AttemptTask::resume(TaskRunner& runner) noexcept {
  wait_.end();
  if (in_attempt_) return proceed(runner);
  if (stop().stopped() || view().is_cut_off()) return give_up(cancellation(run().plan, index_, view()));
  if (attempts_ != 0 && runner.should_yield()) return runner.yield(*this);
  in_attempt_ = true;
  ++attempts_;
  if (run().watches_nodes()) span_.open(outer_, runner, index_, attempt_number());
  return falling_back_ ? fall_back(runner) : proceed(runner);
}

std::shared_ptr<Attempt> AttemptTask::make_attempt(const Function& function, std::span<const Operand> arguments) const {
  Attempt::Facts facts{.state = run().waits.share_state(),
                       .plan = &run().plan,
                       .node = index_,
                       .context = view().context(),
                       .number = attempt_number(),
                       .last_failure = last_failure_,
                       .inputs_digest = key_digest(run().plan, run().recorder != nullptr, index_, view()),
                       .caller_data = run().caller_data,
                       .events = run().events};
  auto attempt = std::make_shared<Attempt>(std::move(facts), function, arguments.size(), view(), run().waits.timers());
  for (std::size_t i = 0; i < arguments.size(); ++i)
    attempt->set_argument(i, value_for(run(), node_, arguments[i], view()));
  attempt->settings = run().waits.job_settings();
  attempt->settings.is_urgent = attempt_number() > 1;  // A retry goes ahead of new work.
  return attempt;
}

void AttemptTask::close_span(TaskRunner& runner, SpanNotes* notes, const Value& failure) const noexcept {
  span_.close(outer_, runner, index_, notes, failure);
}

Task* AttemptTask::conclude(TaskRunner& runner, Attempt::Verdict verdict) noexcept {
  const PlanData& plan = run().plan;
  if (verdict.began && run().spans != nullptr) span_.restart_at(*run().spans, *verdict.began);
  try {
    for (const std::string& tag : verdict.notes.tags) run().labels().add_tag(tag);
    if (falling_back_) verdict.notes.set_metadata("fallback", true);
  } catch (...) {
    return failed(runner, current_failure(), &verdict.notes);
  }
  switch (verdict.end) {
    case Attempt::End::value: return publish(runner, verdict);
    case Attempt::End::error: return failed(runner, failure_from(verdict.error, plan, index_, view()), &verdict.notes);
    case Attempt::End::timeout: return failed(runner, timing_out(plan, index_, view()), &verdict.notes);
    default: return failed(runner, cancellation(plan, index_, view()), &verdict.notes);
  }
}

Task* AttemptTask::publish(TaskRunner& runner, Attempt::Verdict& verdict) noexcept {
  Recorder* recorder = run().recorder;
  try {
    if (recorder != nullptr) recorder->record(index_, view(), verdict.outputs, verdict.notes.tags);
  } catch (...) {  // the node's work is done, so neither doing it again nor a fallback would be right
    const Value failure = current_failure();
    close_span(runner, &verdict.notes, failure);
    return give_up(failure);
  }
  Slot* const outputs = view().slots + node_.first_output;
  for (std::size_t i = 0; i < verdict.outputs.size(); ++i) outputs[i].publish(std::move(verdict.outputs[i]));
  return after_checkpoint(run(), *succeeded(runner, &verdict.notes));
}

Task* AttemptTask::succeeded(TaskRunner& runner, SpanNotes* notes) noexcept {
  in_attempt_ = false;
  last_failure_ = {};
  settle();
  outer_.skip_the_rest_of(node_);
  close_span(runner, notes, {});
  return parent_;
}

Task* AttemptTask::failed(TaskRunner& runner, Value failure, SpanNotes* notes) noexcept {
  in_attempt_ = false;
  last_failure_ = std::move(failure);
  const auto& error = read<Failure>(last_failure_);
  const Retry& retry = policy_.retry;
  const bool may_recover = error.kind() == Failure::Kind::failed && !falling_back_;
  bool retries = false;
  try {
    retries = may_recover && attempts_ <= retry.retries && (!retry.when || retry.when(error));
  } catch (...) {
    close_span(runner, notes, last_failure_);
    return give_up(current_failure());
  }
  falling_back_ = may_recover && !retries && policy_.fallback;
  if (retries || falling_back_) span_.supersede();
  close_span(runner, notes, last_failure_);
  if (retries) note_retry();
  if (retries) return after_backoff();
  return falling_back_ ? this : give_up(last_failure_);
}

Task* AttemptTask::after_backoff() noexcept {
  const std::chrono::nanoseconds wait = backoff(policy_.retry, attempts_, std::bit_cast<std::uintptr_t>(this));
  if (wait.count() == 0) return this;
  try {
    return wait_.wait_until(run().waits.timers(), instant_after(wait), stop().token()) ? this : nullptr;
  } catch (...) {
    return give_up(current_failure());
  }
}

Task* AttemptTask::fall_back(TaskRunner& runner) noexcept {
  std::shared_ptr<Attempt> attempt;
  try {
    attempt = make_attempt(*policy_.fallback, policy_.fallback_arguments);
  } catch (...) {
    return failed(runner, current_failure(), nullptr);
  }
  wait_.on_stop(stop().token(), [&called = *attempt] { called.request_stop(); });
  attempt->call({});
  wait_.end();
  return conclude(runner, attempt->take_verdict());
}

Task* AttemptTask::give_up(const Value& failure) noexcept {
  in_attempt_ = false;
  settle();
  outer_.note_failure(node_, failure);
  last_failure_ = {};
  return parent_;
}

}  // namespace cellflow::detail
