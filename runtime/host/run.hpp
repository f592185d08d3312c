#pragma once

#include <array>
#include <atomic>
#include <cellflow/runtime.hpp>
#include <memory>
#include <thread>

#include "runtime/executor/ready_queue.hpp"
#include "runtime/host/engine.hpp"
#include "runtime/host/result_data.hpp"
#include "runtime/nodes/block_run.hpp"
#include "trace/writer/run_trace.hpp"

namespace cellflow::detail {

class Journal;
class Admission;
class Recorder;

// One execution of a plan. It is also the task that starts the graph's top block, and that the block resumes at the
// end.
//
// Threads: every worker on the run reads it.
class Run final : public Task {
 public:
  // The Admission is ready, and outlives the Run. Throws InputError.
  Run(const Admission& launch, const Inputs& inputs);

  // Works on the calling thread until the run has ended.
  void execute();

  // Or else: returns the task to give to inbox()->start(). `ended` may destroy the Run.
  Task& prepare_without_caller(const femode_t& float_mode, std::function<void()> ended);

  std::shared_ptr<ResultData> take_result() noexcept;

  Engine& engine() const noexcept { return engine_; }
  const PlanData& plan() const noexcept { return plan_; }
  const std::shared_ptr<const PlanData>& shared_plan() const noexcept { return shared_plan_; }
  const std::shared_ptr<ResultData>& result() const noexcept { return result_; }
  StateCore& core() const noexcept { return core_; }
  std::size_t threads() const noexcept { return engine_.arena().threads(); }
  bool keeps_frames() const noexcept { return options_.keep_frames; }
  bool records_spans() const noexcept { return records_spans_; }
  const HeldPermits& holdings() const noexcept { return holdings_; }
  const std::shared_ptr<AsyncSemaphore>& resource(std::uint32_t index) const noexcept;

  Journal* journal() const noexcept { return journal_; }
  Recorder* recorder() const noexcept { return recorder_; }  // null unless the run is durable

  // Once the run has forked: the thread that waits in execute(), if one does.
  std::thread::id caller() const noexcept { return caller_; }

  const femode_t& float_mode() const noexcept { return float_mode_; }

  // Null while the caller is the only thread that can work on the run.
  const std::shared_ptr<ReadyQueue>& inbox() const noexcept { return inbox_; }

  // For a job that holds nothing of its own.
  BlockingPool::Job::Terms job_terms() const noexcept;

  void stop() const noexcept { place_.halt->request(StopState::Reason::cancel); }

  // Maps whose bodies wait share a bound on their extra runners. Relaxed, both: it guards no data.
  bool try_add_waiting_runner() noexcept {
    if (waiting_runners_.fetch_add(1, std::memory_order_relaxed) + 1 < most_waiting_iterations) return true;
    remove_waiting_runner();
    return false;
  }
  void remove_waiting_runner() noexcept { waiting_runners_.fetch_sub(1, std::memory_order_relaxed); }

  // What follows a node that has been recorded: `next`, or first a wait for the commit.
  Task* after_checkpoint(Task& next) noexcept;

  // Only if records_spans().
  RunTrace& trace() const noexcept { return *trace_; }

 private:
  static constexpr std::size_t most_waiting_iterations = 16'384;

  enum class Phase : std::uint8_t { starting, running, concluded };

  void bind_memory();
  void start_trace(const TaskRunner& worker);
  void open_inbox();
  void conclude() noexcept;
  void fail_as_a_whole() noexcept;
  void share(TaskRunner::Unfinished unfinished);
  Task* resume(TaskRunner& worker) noexcept override;
  void note_outputs_without_value() noexcept;

  const Admission& launch_;
  Engine& engine_;
  const std::shared_ptr<const PlanData>& shared_plan_;
  const PlanData& plan_;
  const RunOptions& options_;
  const HeldPermits& holdings_;
  Journal* const journal_;
  Recorder* const recorder_;
  const bool records_spans_;
  Phase phase_ = Phase::starting;
  std::thread::id caller_;
  std::shared_ptr<ResultData> result_;
  StateCore& core_;
  femode_t float_mode_{};
  std::shared_ptr<ReadyQueue> inbox_;
  std::unique_ptr<RunTrace> trace_;
  std::array<Slot*, main_level + 1> levels_;
  FrameView place_;
  alignas(cache_line) BlockRun top_;
  std::atomic<std::size_t> waiting_runners_{0};
};

}  // namespace cellflow::detail
