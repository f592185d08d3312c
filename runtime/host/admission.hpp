#pragma once

#include <cellflow/inputs.hpp>
#include <cellflow/options.hpp>
#include <memory>
#include <vector>

#include "runtime/durable/journal.hpp"
#include "runtime/host/counters.hpp"
#include "runtime/host/result_data.hpp"
#include "runtime/threads/async_semaphore.hpp"
#include "runtime/threads/stop_state.hpp"
#include "runtime/threads/thread_scope.hpp"

namespace cellflow::detail {

// All that a run needs before its first node, and holds until its end: a place under the cap, the turns of its request
// id and its session, and its Runtime's resources. It never waits; it says what to wait for, so that run() and
// submit() can each do that in their own way.
//
// Threads: one at a time.
class Admission {
 public:
  // Everything here outlives the Admission.
  struct Request {
    const std::shared_ptr<const PlanData>& plan;
    const std::shared_ptr<const PlanData>& share;  // of the plan, for the Result to keep
    const RunOptions& options;
    const std::vector<Answer>* answers;  // null unless it is a resume
    StopState& halt;
    Counters& counters;
    bool submitted;
  };

  // Sets up the StopState. Throws the refusals that need no waiting.
  Admission(Engine& engine, const Request& request);
  Admission(const Admission&) = delete;
  Admission& operator=(const Admission&) = delete;
  ~Admission();

  // The place under the cap, if that has to be waited for.
  Permit* wait_for_admission() noexcept { return admitted_ ? nullptr : place_.get(); }

  // Once it has the place. It joins the queues for its turns, so that runs keep the order of their arrival.
  void admit() noexcept;

  // What to wait for before asking again; or null, when the run can start. Throws what run() says.
  Permit* next_wait();

  std::shared_ptr<ResultData> make_result() const { return ResultData::make(request_.share, options()); }

  // The end of a run that was stopped while it waited.
  std::shared_ptr<ResultData> end_unstarted() const;

  void count_end(RunStatus status) const noexcept {
    request_.counters.count_end(status, std::chrono::steady_clock::now() - start_);
  }

  Engine& engine() const noexcept { return engine_; }
  const std::shared_ptr<const PlanData>& plan() const noexcept { return request_.plan; }
  const RunOptions& options() const noexcept { return journal_ ? journal_->options() : request_.options; }
  bool resumes() const noexcept { return request_.answers != nullptr; }
  StopState& halt() const noexcept { return request_.halt; }
  Journal* journal() const noexcept { return journal_.get(); }
  const HeldPermits& holdings() const noexcept { return holdings_; }
  const std::vector<std::shared_ptr<AsyncSemaphore>>& resources() const noexcept {
    return resources_;
  }  // as the plan's

  // Those that the run is known to need.
  std::vector<std::shared_ptr<AsyncSemaphore>> gates() const;

  // Whether a thread that is doing other work of the Runtime's can be waiting for this run.
  bool may_be_awaited() const noexcept { return nested_ || (journal_ && journal_->has_session()); }

 private:
  void find_resources();
  void set_up_halt();
  void take_a_place(const std::shared_ptr<AsyncSemaphore>& cap);

  Engine& engine_;
  const Request request_;
  const Instant start_ = std::chrono::steady_clock::now();
  const bool nested_;
  bool admitted_ = false;
  HeldPermits holdings_;
  std::vector<std::shared_ptr<AsyncSemaphore>> resources_;
  std::unique_ptr<Permit> place_;
  std::unique_ptr<Journal> journal_;
};

}  // namespace cellflow::detail
