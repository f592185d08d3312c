#include "runtime/host/submission.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "runtime/executor/memory_retry.hpp"
#include "runtime/host/inputs.hpp"
#include "runtime/nodes/commit_wait.hpp"
#include "runtime/threads/futex.hpp"

namespace cellflow {
namespace detail {

namespace {

// The binding names every member, so that this stops compiling when RunOptions gets another.
bool are_the_defaults(const RunOptions& options) noexcept {
  const auto& [request_id, session_id, user_id, tags, keep_frames, stop_token, durable, memory, deadline, traceparent,
               caller_data, on_event, trace_level, queue_if_session_held] = options;
  return request_id.empty() && session_id.empty() && user_id.empty() && tags.empty() && !keep_frames &&
         !stop_token.stop_possible() && !durable && !memory && !deadline && traceparent.empty() &&
         !caller_data.has_value() && !on_event && !trace_level && !queue_if_session_held;
}

// These are never destroyed, since the runs of a global Runtime may read them while the program exits.
const RunOptions& default_options() {
  static const auto* const options = new RunOptions;
  return *options;
}

// The run that this thread has submitted last. It is only compared, since it may be gone.
const Submission*& latest_submission() noexcept {
  static thread_local const Submission* latest = nullptr;
  return latest;
}

}  // namespace

Submission::InFlight::InFlight(Engine& runs_on, const RunRegistry::Registration& registration, const PlanOwner& planned,
                               RunOptions&& given_options, std::unique_ptr<const Resumption> given_resumption,
                               Submission& owner)
    : engine(runs_on),
      plan(planned.share(registration.index())),
      options(are_the_defaults(given_options) ? nullptr : std::make_unique<RunOptions>(std::move(given_options))),
      resumption(std::move(given_resumption)),
      admission(engine, {.plan = plan,
                         .options = options ? *options : default_options(),
                         .resumption = resumption.get(),
                         .stop = owner.stop_,
                         .counters = registration.counters(),
                         .submitted = true}),
      tasks(admission.make_task_group()),
      wait(admission.may_wait() ? std::make_unique<AsyncWait>([this, &owner] { tasks.post(owner); }) : nullptr),
      hook(registration.find_hook_for_submitted(), owner.stop_) {
  tasks.open_without_caller([&owner] { owner.end(); });
}

Submission::Submission(Engine& engine, Inputs&& inputs)
    : stop_(engine.registry.shutdown_token()), inputs_(std::move(inputs)) {
  stop_.expect_shutdown_at(engine.registry.shared_stop());
  submitted_.set();
}

Submission::~Submission() = default;

// NOLINTBEGIN(bugprone-unchecked-optional-access): in_flight_ is set from submit() until end()
RunHandle Submission::submit(Engine& engine, const PlanOwner& plan, Inputs&& inputs, RunOptions&& options,
                             std::unique_ptr<const Resumption> resumption) {
  const RunRegistry::Registration registration(engine.registry);
  std::shared_ptr<Submission> submission;
  try {
    if (!resumption) conform_inputs(*plan.plan(), inputs);
    submission = std::make_shared<Submission>(engine, std::move(inputs));
    submission->in_flight_.emplace(engine, registration, plan, std::move(options), std::move(resumption), *submission);
    if (ThreadScope::any()) submission->note_needs();
    if (Journal* journal = submission->in_flight_->admission.journal()) submission->accept(*journal);
  } catch (...) {
    submission.reset();
    registration.counters().count_refusal();
    throw;
  }
  registration.count_submitted();
  submission->how_to_wait_ = submission->in_flight_->tasks.how_to_wait();
  submission->in_flight_->self = submission;
  latest_submission() = submission.get();
  submission->start();
  return RunHandle(std::move(submission));
}

void Submission::accept(Journal& journal) {
  if (!journal.is_durable()) return;
  const std::shared_ptr<TraceWriter>& writer = in_flight_->engine.writer;
  saved_ = std::make_unique<Saved>(Saved{journal.options().request_id});
  if (writer) saved_->store = std::shared_ptr<CheckpointStore>(writer, &journal.store());
  journal.accept(in_flight_->resumption ? nullptr : &inputs_);
}

void Submission::note_needs() {
  in_flight_->needs = in_flight_->admission.needed_semaphores();
  for (const std::shared_ptr<AsyncSemaphore>& semaphore : in_flight_->needs) needs_.push_back(semaphore.get());
}

// Posts this task, at once or when the run gets its permit under the cap.
void Submission::start() noexcept {
  InFlight& in_flight = *in_flight_;
  Admission& admission = in_flight.admission;
  if (Permit* permit = admission.queued_permit()) {
    in_flight.has_waited = true;
    if (!in_flight.wait->wait_for(*permit, stop_.token(), [&admission] { admission.admit(); })) return;
    if (permit->held()) admission.admit();
  }
  in_flight.tasks.start(*this);
}

// Returns false if this task is now suspended. Otherwise the run can start, unless it was stopped while it waited, in
// which case it has its result.
bool Submission::wait_for_permits() {
  InFlight& in_flight = *in_flight_;
  for (;;) {
    if (in_flight.has_waited) in_flight.wait->end();
    if (in_flight.has_waited && stop_.stopped()) {
      result_ = in_flight.admission.end_unstarted();
      return true;
    }
    Permit* permit = in_flight.admission.next_wait();
    // The run before it in its session may have ended for the same stop, which has yet to be passed on to this one.
    if (permit == nullptr && in_flight.engine.durable.is_resumed_by_caller() && saved_ &&
        stop_.reason_by_now() != StopState::Reason::none)
      result_ = in_flight.admission.end_unstarted();
    if (permit == nullptr) return true;
    in_flight.has_waited = true;
    if (!in_flight.wait->wait_for(*permit, stop_.token())) return false;
  }
}

Task* Submission::resume(TaskRunner& runner) noexcept {
  InFlight& in_flight = *in_flight_;
  if (in_flight.is_abandoned) return end_without_run(runner);
  // A shutdown stops the runs one by one, and the end of one must not let the next one start.
  if (in_flight.engine.registry.is_stopping_runs()) stop_.request(StopState::Reason::shutdown);
  try {
    if (!wait_for_permits()) return nullptr;
    if (!result_) {
      in_flight.run = std::make_unique<Run>(in_flight.engine, in_flight.admission, in_flight.tasks, inputs_);
      for (Input& input : inputs_) input.value = {};  // A node that takes an input then holds the last reference.
      return &in_flight.run->begin_without_caller(runner);
    }
  } catch (...) {
    in_flight.engine.registry.shared_counters().count_refusal();
    refusal_ = std::current_exception();
  }
  return end_without_run(runner);
}

Task* Submission::end_without_run(TaskRunner& runner) noexcept {
  InFlight& in_flight = *in_flight_;
  Journal* const journal = in_flight.admission.journal();
  if (journal != nullptr && !std::exchange(in_flight.is_abandoned, true)) {
    journal->abandon(refusal_);
    if (journal->is_durable()) return after_commit(journal->store(), in_flight.tasks, stop_, *this);
  }
  try {
    if (journal != nullptr) journal->store().throw_if_failed();
    if (journal != nullptr) journal->settle();
  } catch (...) {
    in_flight.engine.resumer.note_failure();
  }
  runner.close_group();
  return nullptr;
}

void Submission::end() noexcept {
  std::optional<RunRegistry::Registration> registration;
  once_there_is_memory([&] { registration.emplace(in_flight_->engine.registry); });
  const RunHandle self(std::move(in_flight_->self));
  const std::vector<std::shared_ptr<AsyncSemaphore>> needs = std::move(in_flight_->needs);
  Run* const run = in_flight_->run.get();
  if (run != nullptr && !refusal_) result_ = run->take_result();
  in_flight_->admission.count_in(registration->counters());
  if (result_) in_flight_->admission.count_end(result_->ending.status);
  try {
    if (saved_) in_flight_->admission.journal()->store().throw_if_failed();
  } catch (...) {
    saved_->failure = std::current_exception();
  }
  stop_.disconnect();
  used_queue_ = in_flight_->tasks.take_queue();
  in_flight_.reset();
  inputs_.clear();
  publish(self, registration->counters());
  registration->count_ended();
}
// NOLINTEND(bugprone-unchecked-optional-access)

RunOptions Submission::options_of_resume(const std::string& request_id, const ResumeOptions& options) {
  if (request_id.empty()) throw CheckpointError("a resume needs the request id of a durable run");
  return {.request_id = request_id,
          .keep_frames = options.keep_frames,
          .stop_token = options.stop_token,
          .durable = true,
          .deadline = options.deadline,
          .traceparent = options.traceparent,
          .caller_data = options.caller_data,
          .on_event = options.on_event,
          .trace_level = options.trace_level};
}

const Submission::Saved& Submission::saved() const {
  if (!saved_) throw Error("this run is not durable, so it is not saved; set RunOptions::durable");
  return *saved_;
}

// The run has ended by the time that its Runtime lets go of the store.
void Submission::wait_until_saved() const {
  const Saved& request = saved();
  if (!done()) {
    if (submitted_.is_inherited()) refuse_after_fork("wait for this run");
    if (const std::shared_ptr<CheckpointStore> store = request.store.lock()) store->wait_until_committed();
  }
  if (!done()) return;
  if (refusal_) std::rethrow_exception(refusal_);
  if (request.failure) std::rethrow_exception(request.failure);
}

Submission::Callback* Submission::done_mark() noexcept {
  static Callback mark{};
  return &mark;
}

// Wakes the threads that wait for the run, and calls its callbacks in the order in which they were added.
void Submission::publish(const RunHandle& handle, Counters& counters) noexcept {
  Callback* newest = callbacks_.exchange(done_mark(), std::memory_order_seq_cst);  // See done().
  ended_.notify();
  Callback* oldest = nullptr;
  while (newest != nullptr) {
    Callback* const older = newest->next;
    newest->next = oldest;
    oldest = newest;
    newest = older;
  }
  while (oldest != nullptr) {
    const std::unique_ptr<Callback> callback(oldest);
    oldest = callback->next;
    try {
      callback->function(handle);
    } catch (...) {
      counters.count_callback_error();
    }
  }
}

void Submission::wait() {
  if (done()) return;
  const HeldPermits held = ThreadScope::held_permits();
  const bool holds_a_need = std::ranges::any_of(needs_, [&](const AsyncSemaphore* need) { return held.has(need); });
  if (holds_a_need && !done())
    throw Error(
        "this run needs a session or a resource that the node which waits for it holds, so it could wait for ever");
  wait_until(Instant::max());
}

bool Submission::wait_until(Instant time) {
  if (done()) return true;
  if (submitted_.is_inherited()) refuse_after_fork("wait for this run");
  // A thread that collects many short runs would otherwise keep catching up with the thread that runs them, and take
  // from it the cache lines that it is about to write.
  const bool collects_many = latest_submission() != nullptr && latest_submission() != this;
  if (collects_many && how_to_wait_ == EventCount::Wait::watch_first && time == Instant::max()) pause_briefly();
  const auto is_done = [this] { return done(); };
  return wait_and_report_stall([&](Instant end) { return ended_.wait_until(is_done, how_to_wait_, end); }, time);
}

// In the child of a fork(), the run is not going on, and what a stop would wake is not there.
void Submission::cancel() noexcept {
  if (!submitted_.is_inherited()) stop_.request(StopState::Reason::cancel);
}

const std::shared_ptr<ResultData>& Submission::result() const {
  if (refusal_) std::rethrow_exception(refusal_);
  return result_;
}

bool Submission::add_callback(std::function<void(const RunHandle&)>& callback) {
  if (done()) return false;
  if (submitted_.is_inherited()) refuse_after_fork("wait for this run");
  std::unique_ptr<Callback> added = std::make_unique<Callback>();
  added->function = std::move(callback);
  // Sequentially consistent: this may be how the caller learns that the run is done. See done().
  added->next = callbacks_.load(std::memory_order_seq_cst);
  while (added->next != done_mark()) {
    if (!callbacks_.compare_exchange_weak(added->next, added.get(), std::memory_order_seq_cst)) continue;
    std::ignore = added.release();  // publish() owns it now
    return true;
  }
  callback = std::move(added->function);
  return false;
}

}  // namespace detail

bool RunHandle::done() const noexcept { return submission_->done(); }
const std::string& RunHandle::request_id() const { return submission_->request_id(); }
void RunHandle::wait_until_saved() const { submission_->wait_until_saved(); }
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
