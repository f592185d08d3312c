#pragma once

#include <array>
#include <cellflow/inputs.hpp>
#include <cstdint>
#include <memory>
#include <optional>

#include "runtime/executor/task_group.hpp"
#include "runtime/host/admission.hpp"
#include "runtime/host/engine.hpp"
#include "runtime/host/result_data.hpp"
#include "runtime/nodes/active_run.hpp"
#include "runtime/nodes/block_run.hpp"
#include "runtime/nodes/event_output.hpp"
#include "runtime/nodes/recursion.hpp"
#include "trace/writer/run_trace.hpp"

namespace cellflow::detail {

// One execution of a plan, from binding its inputs to making its result. It is also the task that starts the plan's
// top block, and that the block resumes at the end. The nodes see only its ActiveRun.
//
// Threads: one at a time, apart from the WaitServices, which any thread on the run may call.
class Run final : public Task, private WaitServices {
 public:
  // The Admission must have nothing left to wait for. It and `tasks` must outlive the Run. Throws InputError.
  Run(Engine& engine, const Admission& admission, TaskGroup& tasks, const Inputs& inputs);

  // Both of these write the run's start to the journal and the trace, and return its first task. If that start must be
  // committed first, the former blocks the thread, and the latter returns a task that waits without one.
  Task& begin_on_caller(const TaskRunner& runner);
  Task& begin_without_caller(const TaskRunner& runner);

  // Is called once the run has closed its TaskGroup.
  std::shared_ptr<ResultData> take_result() noexcept;

 private:
  enum class Phase : std::uint8_t { starting, running, concluded };

  Timers& timers() const noexcept override { return engine_.timers; }
  BlockingPool& blocking_pool() const noexcept override { return engine_.blocking_pool; }
  std::shared_ptr<RequestQueue> request_queue(const std::shared_ptr<const Route>& route) const override {
    return engine_.request_queues.of(route, engine_.executor.threads());
  }
  BlockingPool::Job::Settings job_settings() const noexcept override;
  const std::shared_ptr<AsyncSemaphore>& resource(std::uint32_t index) const noexcept override;
  std::shared_ptr<const State> share_state() const noexcept override { return {result_, &result_->state}; }

  // With a database, a run has a row even if its nodes have no spans.
  bool has_trace() const noexcept { return admission_.trace_level() != TraceLevel::off || engine_.writer; }

  void bind_memory();
  void start_trace(const TaskRunner& runner);
  Task* resume(TaskRunner& runner) noexcept override;
  Task* after_commit() noexcept;
  void do_without_nodes() noexcept;
  void conclude() noexcept;
  void fail_if_callback_has(const EventOutput& events) noexcept;
  bool try_to_write_end() noexcept;
  void settle_journal();
  void finish(TaskRunner& runner) noexcept;
  void fail_as_a_whole() noexcept;
  void note_outputs_without_value() noexcept;

  Engine& engine_;
  const Admission& admission_;
  Journal* const journal_;
  Phase phase_ = Phase::starting;
  std::shared_ptr<ResultData> result_;
  std::unique_ptr<RunTrace> trace_;
  std::optional<SpanOutput> spans_;
  std::optional<EventOutput> events_;
  ActiveRun active_;
  Recursion recursion_;
  std::array<Slot*, main_level + 1> levels_;
  FrameView main_;
  // Every thread on the run reads the members above, and some write those below. Aligned allocation would be slower.
  [[maybe_unused]] std::array<std::byte, cache_line> padding_;
  BlockRun top_;
  WaitingIterations waiting_iterations_;
};

}  // namespace cellflow::detail
