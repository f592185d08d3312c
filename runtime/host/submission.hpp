#pragma once

#include <cellflow/detail/atomic.hpp>
#include <cellflow/run_handle.hpp>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "runtime/executor/task.hpp"
#include "runtime/executor/task_group.hpp"
#include "runtime/graph/plan_owner.hpp"
#include "runtime/host/admission.hpp"
#include "runtime/host/engine.hpp"
#include "runtime/host/result_data.hpp"
#include "runtime/host/run.hpp"
#include "runtime/threads/async_wait.hpp"
#include "runtime/threads/event_count.hpp"
#include "runtime/threads/process_mark.hpp"
#include "runtime/threads/stop_state.hpp"

namespace cellflow::detail {

// A submitted run. It is the run's first task, which waits for the run's permits and starts it. Once the run has ended,
// it holds what the handles read.
//
// Threads:  the Executor's threads, one at a time, take it from waiting to running to ended. Any number may use its
//           handles.
// Progress: lock-free, apart from the functions that wait.
class Submission final : public Task {
 public:
  // `resumption` is null for a new run. Throws those refusals that are known without waiting.
  static RunHandle submit(Engine& engine, const PlanOwner& plan, Inputs&& inputs, RunOptions&& options,
                          std::unique_ptr<const Resumption> resumption);

  // `options` gives all but the answers of the resume.
  static RunOptions options_of_resume(const std::string& request_id, const ResumeOptions& options);

  Submission(Engine& engine, Inputs&& inputs);
  ~Submission() override;

  // Sequentially consistent, as the condition of an EventCount must be. That also publishes the result.
  bool done() const noexcept { return callbacks_.load(std::memory_order_seq_cst) == done_mark(); }
  void wait();
  bool wait_until(Instant time);
  const std::shared_ptr<ResultData>& result() const;
  void cancel() noexcept;
  const std::string& request_id() const { return saved().request_id; }
  void wait_until_saved() const;

  // Returns false if the run has ended. The callback is then left as it is, and is not called.
  bool add_callback(std::function<void(const RunHandle&)>& callback);

 private:
  // All that refers to the Runtime. It passes from the submitting thread's cache to another's, so the parts that few
  // runs need are allocated apart.
  struct InFlight {
    InFlight(Engine& runs_on, const RunRegistry::Registration& registration, const PlanOwner& planned,
             RunOptions&& given_options, std::unique_ptr<const Resumption> given_resumption, Submission& owner);

    Engine& engine;
    const std::shared_ptr<const PlanData> plan;
    const std::unique_ptr<const RunOptions> options;     // null if they are the defaults
    const std::unique_ptr<const Resumption> resumption;  // null unless the run is a resume
    Admission admission;
    TaskGroup tasks;
    const std::unique_ptr<AsyncWait> wait;  // null if the run has nothing to wait for before it starts
    AttachedHook hook;
    std::vector<std::shared_ptr<AsyncSemaphore>> needs;  // keeps the semaphores of needs_ at their addresses
    std::shared_ptr<Submission> self;                    // keeps the run going after its last handle is gone
    bool has_waited = false;
    bool is_abandoned = false;  // whether the run will not begin, and only waits for the Journal to commit that
    std::unique_ptr<Run> run;   // is apart, so that its memory stays in the cache of the thread that runs it
  };

  struct Callback {
    std::function<void(const RunHandle&)> function;
    Callback* next;
  };

  // What the handles of a durable run need.
  struct Saved {
    std::string request_id;
    std::weak_ptr<CheckpointStore> store{};  // is empty without a database
    std::exception_ptr failure{};            // that of the store, when the run ended
  };

  static Callback* done_mark() noexcept;

  const Saved& saved() const;
  void accept(Journal& journal);
  Task* end_without_run(TaskRunner& runner) noexcept;

  void note_needs();
  void start() noexcept;
  Task* resume(TaskRunner& runner) noexcept override;
  bool wait_for_permits();
  void end() noexcept;
  void publish(const RunHandle& handle, Counters& counters) noexcept;

  StopState stop_;
  std::optional<InFlight> in_flight_;  // empty once the run has ended

  Atomic<Callback*> callbacks_{nullptr};  // a stack, with the newest first; done_mark() once the run has ended
  EventCount ended_;
  EventCount::Wait how_to_wait_ = EventCount::Wait::watch_first;
  ProcessMark submitted_;
  std::vector<const AsyncSemaphore*> needs_;  // set if a node submitted the run, and so might wait for it
  std::shared_ptr<ResultData> result_;
  std::exception_ptr refusal_;
  std::unique_ptr<Saved> saved_;  // null unless the run is durable

  // The submitting thread allocated these two. Their memory stays until the last handle goes, which is usually on that
  // thread too, since memory is much slower to free on another.
  Inputs inputs_;  // emptied when the run ends
  std::shared_ptr<const ReadyQueue> used_queue_;
};

}  // namespace cellflow::detail
