#include "runtime/nodes/attempt.hpp"

#include <cellflow/completion.hpp>

#include "runtime/requests/request.hpp"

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

Attempt::Attempt(Facts facts, const Function& function, std::size_t arguments, const FrameView& view, Timers& timers)
    : facts_(std::move(facts)), function_(function), view_(view), timers_(timers), arguments_(arguments) {}

Permit& Attempt::queue_for(const std::shared_ptr<AsyncSemaphore>& resource, const void* owner) {
  settings.permits = settings.permits.with(resource);
  settings.awaited = true;
  has_resources_ = true;
  return *permits_.emplace_back(std::make_unique<Permit>(resource, owner, SIZE_MAX, settings.is_urgent));
}

// The accesses to began_ and end_ are sequentially consistent. So if the function is called while another thread gives
// the attempt up, take_verdict() sees that it has begun.
bool Attempt::begin() noexcept {
  began_.store(std::chrono::steady_clock::now(), std::memory_order_seq_cst);
  return !decided();
}

void Attempt::call_function(Slot* outputs) {
  Slot* const level = arguments_.data();
  const ThreadScope scope({.permits = &settings.permits});
  function_.call(facts_.plan->in_order.data(), &level, outputs, context_);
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
  // The pool keeps the Attempt for a moment after it has woken the node's task, and a later node may take these values.
  for (Slot& argument : arguments_) argument.clear();
}

// The loop around the node may have failed while the attempt was in the pool's queue. Then it is abandoned.
void Attempt::work() noexcept {
  {
    const std::lock_guard lock(mutex_);  // keeps give_up() out, after which view_ may dangle
    decided_by_call_ = !decided() && view_.is_cut_off() && decide(End::abandoned, {}, nullptr);
  }
  call(node().policy->timeout);
}

bool Attempt::is_unwanted() noexcept {
  const std::lock_guard lock(mutex_);  // see work()
  return !decided() && view_.is_cut_off();
}

void Attempt::finish() noexcept {
  release_resources();
  if (decided_by_call_) wake();
}

std::exception_ptr Attempt::start_async() noexcept {
  // The Pending is held here too. Otherwise an exception on its way out of the function would destroy the last
  // Completion, and be reported as a Completion that was never called.
  std::shared_ptr<Pending> pending;
  std::exception_ptr error;
  try {
    pending = std::make_shared<Pending>(shared_from_this());
    pending_ = pending;
    begin();  // the timeout may have passed already, but an attempt that has a span is always made
    call_function(nullptr);
  } catch (...) {
    error = std::current_exception();
    give_up(End::abandoned);
  }
  settings.permits = {};  // a Completion can outlive the Runtime, and a session's semaphore cannot
  return error;
}

bool Attempt::decide(End end, List outputs, std::exception_ptr error) noexcept {
  End none = End::none;
  if (!end_.compare_exchange_strong(none, end, std::memory_order_seq_cst)) return false;  // See begin().
  // A timeout writes nothing more, since a task that is inside call() reads the verdict without being woken.
  if (end == End::value) outputs_ = std::move(outputs);
  if (end == End::error) error_ = std::move(error);
  return true;
}

void Attempt::wake() noexcept {
  // Release publishes the verdict or the end of an event, and acquire gives all of those to the thread that wakes.
  if (holds_.fetch_sub(1, std::memory_order_acq_rel) == 1 && wait_ != nullptr) wait_->wake();
}

void Attempt::emit_value(Value value) noexcept {
  if (facts_.events == nullptr) return;
  // Relaxed, in both: a count above 0 only keeps the task waiting, and wake() orders the rest.
  std::uint32_t holds = holds_.load(std::memory_order_relaxed);
  do {
    if (holds == 0 || decided()) return;
  } while (!holds_.compare_exchange_weak(holds, holds + 1, std::memory_order_relaxed));
  const std::shared_ptr<Attempt> self = shared_from_this();  // The callback may destroy the last Completion.
  facts_.events->send([&] {
    return NodeEvent{.kind = NodeEvent::Kind::emitted,
                     .node = context_.node(),
                     .context = facts_.context,
                     .attempt = facts_.number,
                     .value = std::move(value)};
  });
  wake();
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
  {
    const std::lock_guard lock(mutex_);  // see work()
    if (!decide(why, {}, nullptr)) return false;
  }
  request_stop();
  wake();
  return true;
}

void Attempt::release_resources() noexcept {
  if (!has_resources_) return;
  std::vector<std::unique_ptr<Permit>> permits;  // declared first, so that they are released after the mutex
  const std::lock_guard lock(mutex_);
  permits.swap(permits_);
}

Attempt::Verdict Attempt::take_verdict() noexcept {
  // Sequentially consistent, in both loads: see begin().
  Verdict verdict{
      .end = end_.load(std::memory_order_seq_cst), .outputs = std::move(outputs_), .error = std::move(error_)};
  const Instant began = began_.load(std::memory_order_seq_cst);
  if (began != Instant::min()) verdict.began = began;
  // Relaxed: a note that was made before the attempt was decided is seen, and a later one may be left out.
  if (has_notes_.load(std::memory_order_relaxed)) {
    const std::lock_guard lock(mutex_);
    verdict.notes = std::exchange(notes_, {});
  }
  return verdict;
}

Pending::~Pending() {
  attempt_->release_resources();
  if (!attempt_->decided()) attempt_->fail(error_saying("its Completion was destroyed without being called"));
}

CompletionBase::CompletionBase(NodeContext& context) noexcept : pending_(context.attempt_->pending()) {}

NodeContext& CompletionBase::node_context() const noexcept { return pending_->attempt().context(); }

// Those that end the attempt work on a copy of the pointer, since what the call leads to may destroy this Completion.
bool CompletionBase::succeed(Slot* outputs) const noexcept {
  const std::shared_ptr<Pending> pending = pending_;
  return pending->attempt().succeed({outputs, pending->attempt().node().outputs});
}

std::chrono::nanoseconds CompletionBase::timeout() const noexcept { return pending_->attempt().node().policy->timeout; }

void CompletionBase::time_out() const noexcept {
  const std::shared_ptr<Pending> pending = pending_;
  pending->attempt().give_up(Attempt::End::timeout);
}

bool CompletionBase::is_unwanted() const noexcept { return pending_->attempt().is_unwanted(); }

void CompletionBase::abandon() const noexcept {
  const std::shared_ptr<Pending> pending = pending_;
  pending->attempt().give_up(Attempt::End::abandoned);
}

RequestSettings CompletionBase::request_settings_of(const NodeContext& context) {
  return {.queue = context.attempt_->request_queue(), .job = context.attempt_->settings};
}

const Value& CompletionBase::keep_for_attempt(Value taken, const NodeContext& context) {
  return context.attempt_->keep(std::move(taken));
}

bool CompletionBase::fail(std::exception_ptr error) const noexcept {
  const std::shared_ptr<Pending> pending = pending_;
  return pending->attempt().fail(error ? std::move(error) : error_saying("fail() was given no error"));
}

bool CompletionBase::fail(const std::string& message) const { return fail(std::make_exception_ptr(Error(message))); }

}  // namespace cellflow::detail
