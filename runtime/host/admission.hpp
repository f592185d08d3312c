#pragma once

#include <cellflow/options.hpp>
#include <memory>
#include <vector>

#include "runtime/durable/journal.hpp"
#include "runtime/executor/quick_clock.hpp"
#include "runtime/executor/task_group.hpp"
#include "runtime/host/counters.hpp"
#include "runtime/host/engine.hpp"
#include "runtime/host/result_data.hpp"
#include "runtime/threads/async_semaphore.hpp"
#include "runtime/threads/stop_state.hpp"
#include "runtime/threads/thread_scope.hpp"
#include "trace/writer/run_trace.hpp"

namespace cellflow::detail {

// Gathers all that a run needs before its first node, and holds it until the run's end: a permit under the cap, the
// turns of its request id and its session, and the semaphores of its resources. An Admission never waits. It says what
// to wait for, so that run() can block its thread while submit() does not.
//
// Threads: one at a time.
class Admission {
 public:
  // Everything here must outlive the Admission. `counters` are those of the calling thread.
  struct Request {
    const std::shared_ptr<const PlanData>& plan;  // the Result keeps a copy of this very pointer; see PlanOwner
    const RunOptions& options;
    const Resumption* resumption;  // null unless the run is a resume
    StopState& stop;
    Counters& counters;
    bool submitted;
  };

  // Whether a part of a call of run() has to be woken by a stop, or anything but a shutdown can stop it, as a failed
  // commit does.
  static bool needs_own_stop(const PlanData& plan, const RunOptions& options) noexcept {
    return plan.has_policies || plan.waits || options.stop_token.stop_possible() || options.deadline ||
           options.on_event || Journal::is_needed(plan, options);
  }

  // Connects the StopState to what can stop the run. Throws those refusals that are known without waiting.
  Admission(Engine& engine, const Request& request)
      : engine_(engine),
        request_(request),
        counters_(request.submitted && engine.capacity.cap() ? &engine.registry.shared_counters() : &request.counters),
        nested_(ThreadScope::any() && ThreadScope::in_a_run_of(engine.thread_owner)) {
    gather();
  }
  Admission(const Admission&) = delete;
  Admission& operator=(const Admission&) = delete;

  // The count is released first, then the turns, and then the permit under the cap. So the run that gets that permit
  // finds all three free.
  ~Admission() {
    if (admitted_) counters_->count_released();
  }

  // Whether queued_permit() or next_wait() can ever return a permit.
  bool may_wait() const noexcept { return cap_permit_ || journal_; }

  // Returns the permit under the cap if the run has to wait for it, and otherwise null.
  Permit* queued_permit() noexcept { return admitted_ ? nullptr : cap_permit_.get(); }

  // Is called once the permit under the cap is held. It joins the queues for the run's turns at once, so that runs keep
  // the order of their arrival.
  void admit() noexcept {
    if (admitted_) return;
    admitted_ = true;
    counters_->count_admitted();
    if (journal_) join_queues();
  }

  // Returns what to wait for before calling this again, or null if the run can start. Throws what Runtime::run() says.
  Permit* next_wait() {
    if (cap_permit_ && !cap_permit_->held()) return cap_permit_.get();
    admit();
    return journal_ ? journal_->prepare(permits_) : nullptr;
  }

  // Returns an empty group for the run's tasks.
  TaskGroup make_task_group() const noexcept {
    return {engine_.executor, plan().cost_table, permits_, journal_ ? waits_with_journal() : waits_of_nodes()};
  }

  std::shared_ptr<ResultData> make_result() const { return ResultData::make(request_.plan, options()); }

  // Gives the run its row in the trace, and gives `result` its id and its spans. `buffer` is the calling thread's.
  std::unique_ptr<RunTrace> start_trace(ResultData& result, const TraceQueue::Claim* buffer) const;

  // Returns the result of a run that was stopped while it waited.
  std::shared_ptr<ResultData> end_unstarted() const;

  // A submitted run calls this before it ends, with the counters of the thread that ends it.
  void count_in(Counters& counters) noexcept {
    if (!counters_->is_shared()) counters_ = &counters;
  }
  void count_end(RunStatus status) const noexcept { counters_->count_end(status, QuickClock::now() - start_); }

  const std::shared_ptr<const PlanData>& shared_plan() const noexcept { return request_.plan; }
  const PlanData& plan() const noexcept { return *request_.plan; }
  const RunOptions& options() const noexcept { return journal_ ? journal_->options() : request_.options; }
  TraceLevel trace_level() const noexcept { return request_.options.trace_level.value_or(engine_.trace_level); }
  bool resumes() const noexcept { return request_.resumption != nullptr; }
  StopState& stop() const noexcept { return request_.stop; }
  Journal* journal() const noexcept { return journal_.get(); }
  const HeldPermits& permits() const noexcept { return permits_; }

  // These are in the order of PlanData::resources.
  const std::vector<std::shared_ptr<AsyncSemaphore>>& resources() const noexcept { return resources_; }

  // Returns every semaphore that the run is known to need, apart from the cap.
  std::vector<std::shared_ptr<AsyncSemaphore>> needed_semaphores() const;

  // Whether a thread that is doing other work of the Runtime's can be waiting for this run.
  bool may_be_awaited() const noexcept { return nested_ || (journal_ && journal_->has_session()); }

 private:
  void gather();
  void join_waiting_runs();
  void connect_stop();
  void join_the_cap();
  void join_queues() noexcept;
  TaskGroup::Waits waits_with_journal() const noexcept;
  TaskGroup::Waits waits_of_nodes() const noexcept {
    return plan().waits ? TaskGroup::Waits::anywhere : TaskGroup::Waits::never;
  }

  Engine& engine_;
  const Request request_;
  Counters* counters_;
  const Instant start_ = QuickClock::now();
  const bool nested_;  // whether a node of the same Runtime has started the run
  bool admitted_ = false;
  HeldPermits permits_;
  std::vector<std::shared_ptr<AsyncSemaphore>> resources_;
  std::unique_ptr<Permit> cap_permit_;
  std::unique_ptr<Journal> journal_;
};

}  // namespace cellflow::detail
