#include "runtime/nodes/attempt.hpp"

#include <cellflow/completion.hpp>

namespace cellflow::detail {
namespace {

List take_all(std::span<Slot> slots) {
  List values;
  values.reserve(slots.size());
  for (Slot& slot : slots) values.push_back(slot.take());
  return values;
}

std::exception_ptr error_saying(const char* message) noexcept {
  try {
    throw Error(message);
  } catch (...) {
    return std::current_exception();
  }
}

}  // namespace

Attempt::Attempt(Facts facts, const Function& function, std::span<const Operand> arguments, const FrameView& place,
                 Timers& timers)
    : facts_(std::move(facts)), function_(function), place_(place), timers_(timers), arguments_(arguments.size()) {
  for (std::size_t i = 0; i < arguments.size(); ++i) arguments_[i].publish(arguments[i].in(place.levels));
}

Permit& Attempt::queue_for(const std::shared_ptr<AsyncSemaphore>& resource, const Run& run) {
  terms.holdings = terms.holdings.with(resource);
  terms.awaited = true;
  return *passes_.emplace_back(std::make_unique<Permit>(resource, &run));
}

bool Attempt::begin() noexcept {
  const std::lock_guard lock(mutex_);
  verdict_.began = std::chrono::steady_clock::now();
  return verdict_.end == End::none;
}

void Attempt::call_function(Slot* outputs) {
  Slot* const level = arguments_.data();
  const ThreadScope duty({.holdings = &terms.holdings});
  function_.call(facts_.run->plan->in_order.data(), &level, outputs, context_);
}

void Attempt::call(std::chrono::nanoseconds timeout) noexcept {
  if (!begin()) return;
  std::optional<Timer> timer;
  try {
    std::vector<Slot> outputs(node().outputs);
    if (timeout.count() != 0) timer.emplace(timers_, instant_after(timeout), [this] { give_up(End::timeout); });
    call_function(outputs.data());
    decided_by_call_ = decide(End::value, take_all(outputs), nullptr);
  } catch (...) {
    decided_by_call_ = decide(End::error, {}, std::current_exception());
  }
}

// Its loop may have failed while it was in the pool's queue.
void Attempt::work() noexcept {
  {
    const std::lock_guard lock(mutex_);
    decided_by_call_ = verdict_.end == End::none && place_.is_moot();
    if (decided_by_call_) verdict_.end = End::abandoned;
  }
  call(node().policy->timeout);
}

void Attempt::finish() noexcept {
  release_resources();
  if (decided_by_call_) wake();
}

std::exception_ptr Attempt::start_async() noexcept {
  // Held here, or an exception on its way out of the function would be taken for a dropped Completion.
  std::shared_ptr<Pending> pending;
  std::exception_ptr error;
  try {
    pending_ = pending = std::make_shared<Pending>(shared_from_this());
    begin();  // its timer runs already, but an attempt that has a span was made
    call_function(nullptr);
  } catch (...) {
    error = std::current_exception();
    give_up(End::abandoned);
  }
  terms.holdings = {};  // a Completion can outlive the Runtime, and the AsyncSemaphores of sessions cannot
  return error;
}

bool Attempt::decide(End end, List outputs, std::exception_ptr error) noexcept {
  const std::lock_guard lock(mutex_);
  if (verdict_.end != End::none) return false;
  verdict_.end = end;
  verdict_.outputs = std::move(outputs);
  verdict_.error = std::move(error);
  return true;
}

void Attempt::wake() const noexcept {
  if (sleeper_ != nullptr) sleeper_->wake();
}

bool Attempt::succeed(std::span<Slot> outputs) noexcept {
  release_resources();
  try {
    if (!decide(End::value, take_all(outputs), nullptr)) return false;
  } catch (const std::bad_alloc&) {
    return fail(std::current_exception());
  }
  wake();
  return true;
}

bool Attempt::fail(std::exception_ptr error) noexcept {
  release_resources();
  if (!decide(End::error, {}, std::move(error))) return false;
  wake();
  return true;
}

bool Attempt::give_up(End why) noexcept {
  if (!decide(why, {}, nullptr)) return false;
  request_stop();
  wake();
  return true;
}

void Attempt::release_resources() noexcept {
  std::vector<std::unique_ptr<Permit>> passes;  // let go of after the mutex
  const std::lock_guard lock(mutex_);
  passes.swap(passes_);
}

Attempt::Verdict Attempt::take_verdict() noexcept {
  const std::lock_guard lock(mutex_);
  return std::exchange(verdict_, {.end = verdict_.end});
}

Pending::~Pending() {
  attempt_->release_resources();
  if (!attempt_->decided()) attempt_->fail(error_saying("its Completion was destroyed without being called"));
}

CompletionBase::CompletionBase(NodeContext& context) noexcept : pending_(context.attempt_->pending()) {}

NodeContext& CompletionBase::node_context() const noexcept { return pending_->attempt().context(); }

// Each with a copy, since what the call leads to may destroy this Completion.
bool CompletionBase::succeed(Slot* outputs) const noexcept {
  const std::shared_ptr<Pending> pending = pending_;
  return pending->attempt().succeed({outputs, pending->attempt().node().outputs});
}

bool CompletionBase::fail(std::exception_ptr error) const noexcept {
  return std::shared_ptr(pending_)->attempt().fail(error ? std::move(error)
                                                         : error_saying("fail() was given no error"));
}

bool CompletionBase::fail(const std::string& message) const { return fail(std::make_exception_ptr(Error(message))); }

}  // namespace cellflow::detail
