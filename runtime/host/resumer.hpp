#pragma once

#include <cellflow/runtime.hpp>
#include <condition_variable>
#include <cstddef>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "runtime/durable/run_request.hpp"
#include "runtime/host/known_plans.hpp"
#include "runtime/threads/thread_group.hpp"

namespace cellflow::detail {

class Engine;

// Resumes runs without a caller: those that were interrupted, and those whose timers are due. Its thread starts with
// the first timer or recovery, and sleeps until the next timer. Sleeping runs are only in the store.
//
// Threads: any number.
class Resumer {
 public:
  Resumer(Engine& engine, const RuntimeOptions& options);
  Resumer(const Resumer&) = delete;
  Resumer& operator=(const Resumer&) = delete;
  ~Resumer() { stop(); }

  void add_plan(const std::shared_ptr<const PlanData>& plan) { plans_.add(plan); }

  // Resumes the interrupted runs of all plans that were added.
  RecoveryReport recover();

  // Resumes the interrupted runs in the session of a new run, as far as their plans are known or are that run's.
  void recover_session(const std::shared_ptr<const PlanData>& plan, const RunOptions& options);

  // Is called once a run of `plan` has committed a timer.
  void note_timer(const std::shared_ptr<const PlanData>& plan, Time time);

  // Makes the thread read the timers by this time.
  void look_again(Time time) noexcept;

  // A failure of the store has interrupted a run. If recover() has been called, it is called again in a moment.
  void note_failure() noexcept;

  // Returns once the thread has ended. It cannot be started again.
  void stop() noexcept;

  const ProcessMark& started() const noexcept { return thread_.started(); }

 private:
  // An interrupted request, with its plan and its session filled in.
  struct Interrupted {
    SavedRequest request;
    bool has_started;
  };

  std::vector<Interrupted> find_interrupted(DurableStore& durable) const;
  RunHandle resume(const PlanOwner& plan, const std::string& request_id, const std::string& session_id,
                   Resumption resumption) const;
  void report_ends_of(const std::vector<RunHandle>& runs) const;

  void start_thread();
  void work() noexcept;
  Time fire_due_timers();
  bool try_to_fire(const PlanOwner& plan, const TimerRow& timer);
  Time end_of_last_failure();

  Engine& engine_;
  const RecoveryOptions options_;
  const std::size_t most_waking_;
  KnownPlans plans_;

  // The mutex is held while runs are recovered, so that a new run of their session comes after them.
  std::mutex recovery_mutex_;
  const DurableStore* searched_store_ = nullptr;
  Time searched_at_;
  std::set<std::string> interrupted_sessions_;  // in that store, at that time

  std::mutex mutex_;
  std::condition_variable changed_;
  Time next_look_ = Time::max();

  // A run that a failure has interrupted is live for a moment longer. So a search before this time can miss it.
  Time end_of_last_failure_;

  std::set<std::string> waking_;  // the runs whose timers have fired, until their attempts have ended
  bool has_recovered_ = false;
  bool must_recover_ = false;
  bool is_stopping_ = false;
  ThreadGroup thread_{"cellflow-wake"};
};

}  // namespace cellflow::detail
