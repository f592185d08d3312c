#include "runtime/host/submission.hpp"

#include <algorithm>

#include "runtime/host/inputs.hpp"
#include "runtime/host/run.hpp"

namespace cellflow {
namespace detail {

struct Submission::Work {
  Work(Engine& runs_on, Order given, Submission& owner)
      : engine(runs_on),
        order(std::move(given)),
        launch(engine, {order.plan, order.plan, order.options, order.answers ? &*order.answers : nullptr, owner.halt_,
                        engine.intake().shared_counters(), true}),
        sleeper([this] { engine.dispatcher().request(self); }) {
    fegetmode(&float_mode);
  }

  Engine& engine;
  Order order;
  Admission launch;
  AsyncWait sleeper;
  std::optional<Run> run;
  std::shared_ptr<Submission> self;  // the run goes on without a handle
  femode_t float_mode{};
  bool has_waited = false;
};

Submission::Submission(Engine& engine) : halt_(engine.intake().shutdown_token()) {}

Submission::~Submission() = default;

RunHandle Submission::submit(Engine& engine, Order order) {
  RunRegistry& intake = engine.intake();
  std::shared_ptr<Submission> submission;
  intake.enter();
  try {
    if (!order.answers) conform_inputs(*order.plan, order.inputs);
    submission = std::make_shared<Submission>(engine);
    submission->work_ = std::make_unique<Work>(engine, std::move(order), *submission);
    if (ThreadScope::any()) submission->needs_ = submission->work_->launch.gates();
    engine.dispatcher().lend_a_thread();
  } catch (...) {
    submission.reset();
    intake.shared_counters().count_refusal();
    intake.leave();
    throw;
  }

  Work& work = *submission->work_;
  work.self = submission;
  if (Permit* place = work.launch.wait_for_admission()) {
    work.has_waited = true;
    if (!work.sleeper.wait_at(*place, submission->halt_.token(), [&work] { work.launch.admit(); }))
      return RunHandle(std::move(submission));
    if (place->held()) work.launch.admit();
  }
  engine.dispatcher().request(submission);
  return RunHandle(std::move(submission));
}

// Whether that is over. If it has ended the run, there is a result.
bool Submission::wait_for_places() {
  Work& work = *work_;
  for (;;) {
    work.sleeper.get_up();
    if (work.has_waited && halt_.stopped()) {
      result_ = work.launch.end_unstarted();
      return true;
    }
    Permit* pass = work.launch.next_wait();
    if (pass == nullptr) return true;
    work.has_waited = true;
    if (!work.sleeper.wait_at(*pass, halt_.token())) return false;
  }
}

bool Submission::serve(bool in_arena) noexcept {
  std::shared_ptr<ReadyQueue> inbox;
  Task* first = nullptr;
  try {
    if (!wait_for_places()) return false;
    if (!result_) {
      Run& run = work_->run.emplace(work_->launch, work_->order.inputs);
      first = &run.prepare_without_caller(work_->float_mode, [this] { end(); });
      inbox = run.inbox();
    }
  } catch (...) {
    work_->engine.intake().shared_counters().count_refusal();
    refusal_ = std::current_exception();
  }
  inbox ? inbox->start(*first, in_arena) : end();
  return false;
}

void Submission::end() noexcept {
  const std::shared_ptr<Submission> self = std::move(work_->self);
  Engine& engine = work_->engine;
  if (std::optional<Run>& run = work_->run; run && !refusal_) result_ = run->take_result();
  if (result_) work_->launch.count_end(result_->status);
  halt_.disconnect();
  work_.reset();
  publish(engine);
  engine.intake().leave();
}

void Submission::publish(Engine& engine) noexcept {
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
      engine.intake().shared_counters().count_callback_error();
    }
  }
}

void Submission::wait() {
  if (done()) return;
  const HeldPermits holdings = ThreadScope::holdings();
  std::unique_lock lock(mutex_);
  if (std::ranges::any_of(needs_, [&](const auto& gate) { return holdings.has(gate.get()); }))
    throw Error(
        "this run needs a session or a resource that the node which waits for it holds, so it could wait for ever");
  wait_with_cover(lock, changed_, [&] { return done(); });
}

bool Submission::wait_until(Instant time) {
  std::unique_lock lock(mutex_);
  return wait_with_cover(lock, changed_, [&] { return done(); }, time);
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

// With a copy, since a callback that this leads to may destroy the handle.
void RunHandle::cancel() const noexcept { std::shared_ptr(submission_)->cancel(); }

Result RunHandle::get() const {
  wait();
  return Result(submission_->result());
}

void RunHandle::on_done(std::function<void(const RunHandle&)> callback) const {
  if (!callback) throw Error("on_done() was given an empty callback");
  if (!std::shared_ptr(submission_)->add_callback(callback)) callback(*this);  // a copy, as in cancel()
}

bool RunHandle::await_suspend(std::coroutine_handle<> waiter) const {
  std::function<void(const RunHandle&)> resume = [waiter](const RunHandle& /*run*/) { waiter.resume(); };
  return std::shared_ptr(submission_)->add_callback(resume);  // a copy, as in cancel()
}

}  // namespace cellflow
