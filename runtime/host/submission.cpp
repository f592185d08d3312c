#include "runtime/host/submission.hpp"

#include <algorithm>
#include <utility>

#include "runtime/executor/task_group.hpp"
#include "runtime/host/admission.hpp"
#include "runtime/host/inputs.hpp"
#include "runtime/host/run.hpp"
#include "runtime/threads/async_wait.hpp"

namespace cellflow {
namespace detail {

struct Submission::InFlight {
  InFlight(Engine& runs_on, Arguments given, Submission& owner)
      : engine(runs_on),
        arguments(std::move(given)),
        admission(engine, {.plan = arguments.plan,
                           .options = arguments.options,
                           .answers = arguments.answers ? &*arguments.answers : nullptr,
                           .stop = owner.stop_,
                           .counters = engine.registry.shared_counters(),
                           .submitted = true}),
        tasks(admission.make_task_group()),
        wait([this, &owner] { tasks.post(owner); }) {
    tasks.open_without_caller([&owner] { owner.end(); });
  }

  Engine& engine;
  Arguments arguments;
  Admission admission;
  TaskGroup tasks;
  AsyncWait wait;
  std::optional<Run> run;
  std::shared_ptr<Submission> self;  // keeps the run going after its last handle is gone
  bool has_waited = false;
};

Submission::Submission(Engine& engine) : stop_(engine.registry.shutdown_token()) {}

Submission::~Submission() = default;

RunHandle Submission::submit(Engine& engine, Arguments arguments) {
  RunRegistry& registry = engine.registry;
  std::shared_ptr<Submission> submission;
  registry.enter();
  try {
    if (!arguments.answers) conform_inputs(*arguments.plan, arguments.inputs);
    submission = std::make_shared<Submission>(engine);
    submission->in_flight_ = std::make_unique<InFlight>(engine, std::move(arguments), *submission);
    if (ThreadScope::any()) submission->needs_ = submission->in_flight_->admission.needed_semaphores();
  } catch (...) {
    submission.reset();
    registry.shared_counters().count_refusal();
    registry.leave();
    throw;
  }
  submission->in_flight_->self = submission;
  submission->start();
  return RunHandle(std::move(submission));
}

// Posts this task, at once or when the run gets its permit under the cap.
void Submission::start() noexcept {
  InFlight& in_flight = *in_flight_;
  Admission& admission = in_flight.admission;
  if (Permit* permit = admission.queued_permit()) {
    in_flight.has_waited = true;
    if (!in_flight.wait.wait_for(*permit, stop_.token(), [&admission] { admission.admit(); })) return;
    if (permit->held()) admission.admit();
  }
  in_flight.tasks.post(*this);
}

// Returns false if this task is now suspended. Otherwise the run can start, unless it was stopped while it waited, in
// which case it has its result.
bool Submission::wait_for_permits() {
  InFlight& in_flight = *in_flight_;
  for (;;) {
    in_flight.wait.end();
    if (in_flight.has_waited && stop_.stopped()) {
      result_ = in_flight.admission.end_unstarted();
      return true;
    }
    Permit* permit = in_flight.admission.next_wait();
    if (permit == nullptr) return true;
    in_flight.has_waited = true;
    if (!in_flight.wait.wait_for(*permit, stop_.token())) return false;
  }
}

Task* Submission::resume(TaskRunner& runner) noexcept {
  InFlight& in_flight = *in_flight_;
  try {
    if (!wait_for_permits()) return nullptr;
    if (!result_) {
      Run& run =
          in_flight.run.emplace(in_flight.engine, in_flight.admission, in_flight.tasks, in_flight.arguments.inputs);
      return &run.begin_without_caller(runner);
    }
  } catch (...) {
    in_flight.engine.registry.shared_counters().count_refusal();
    refusal_ = std::current_exception();
  }
  in_flight.tasks.close();
  return nullptr;
}

void Submission::end() noexcept {
  const std::shared_ptr<Submission> self = std::move(in_flight_->self);
  RunRegistry& registry = in_flight_->engine.registry;
  std::optional<Run>& run = in_flight_->run;
  if (run && !refusal_) result_ = run->take_result();
  if (result_) in_flight_->admission.count_end(result_->ending.status);
  stop_.disconnect();
  in_flight_.reset();
  publish(registry.shared_counters());
  registry.leave();
}

// Wakes the threads that wait for the run, and calls its callbacks.
void Submission::publish(Counters& counters) noexcept {
  std::vector<std::function<void(const RunHandle&)>> callbacks;
  {
    const std::lock_guard lock(mutex_);
    callbacks.swap(callbacks_);
    needs_.clear();
    done_.store(true, std::memory_order_release);  // Release: see done().
  }
  changed_.notify_all();
  for (const auto& callback : callbacks) {
    try {
      callback(RunHandle(shared_from_this()));
    } catch (...) {
      counters.count_callback_error();
    }
  }
}

void Submission::wait() {
  if (done()) return;
  const HeldPermits held = ThreadScope::held_permits();
  std::unique_lock lock(mutex_);
  if (std::ranges::any_of(needs_, [&](const auto& semaphore) { return held.has(semaphore.get()); }))
    throw Error(
        "this run needs a session or a resource that the node which waits for it holds, so it could wait for ever");
  wait_and_report_stall(lock, changed_, [&] { return done(); });
}

bool Submission::wait_until(Instant time) {
  std::unique_lock lock(mutex_);
  return wait_and_report_stall(lock, changed_, [&] { return done(); }, time);
}

const std::shared_ptr<ResultData>& Submission::result() const {
  if (refusal_) std::rethrow_exception(refusal_);
  return result_;
}

bool Submission::add_callback(std::function<void(const RunHandle&)>& callback) {
  const std::lock_guard lock(mutex_);
  if (!done()) callbacks_.push_back(std::move(callback));
  return !done();
}

}  // namespace detail

bool RunHandle::done() const noexcept { return submission_->done(); }
void RunHandle::wait() const { submission_->wait(); }
bool RunHandle::wait_for(Duration time) const { return wait_until(detail::instant_after(time.nanoseconds())); }
bool RunHandle::wait_until(detail::Instant time) const { return submission_->wait_until(time); }

// This works on a copy of the pointer, since a callback that the cancel leads to may destroy the handle.
void RunHandle::cancel() const noexcept {
  const std::shared_ptr<detail::Submission> submission = submission_;
  submission->cancel();
}

Result RunHandle::get() const {
  wait();
  return Result(submission_->result());
}

void RunHandle::on_done(std::function<void(const RunHandle&)> callback) const {
  if (!callback) throw Error("on_done() was given an empty callback");
  const std::shared_ptr<detail::Submission> submission = submission_;  // a copy, as in cancel()
  const bool added = submission->add_callback(callback);
  if (!added) callback(*this);
}

bool RunHandle::await_suspend(std::coroutine_handle<> waiter) const {
  std::function<void(const RunHandle&)> resume = [waiter](const RunHandle& /*run*/) { waiter.resume(); };
  const std::shared_ptr<detail::Submission> submission = submission_;  // a copy, as in cancel()
  return submission->add_callback(resume);
}

}  // namespace cellflow
