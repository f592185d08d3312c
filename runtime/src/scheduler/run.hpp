#pragma once

#include <array>
#include <cellflow/runtime.hpp>
#include <memory>
#include <optional>
#include <stop_token>
#include <thread>

#include "result_data.hpp"
#include "run_trace.hpp"
#include "scheduler/block_run.hpp"
#include "scheduler/engine.hpp"
#include "scheduler/inbox.hpp"

namespace cellflow::detail {

class Journal;
class Recorder;

// One execution of a plan. It is also the task that the graph's top block resumes at the end.
//
// Threads: every worker on the run reads it; only the stop flag changes while they do.
class Run final : public Task {
 public:
  // Throws InputError. `plan`, `options` and `journal`, which may be null, must outlive the Run.
  Run(Engine& engine, const std::shared_ptr<const PlanData>& plan, const Inputs& inputs, const RunOptions& options,
      Journal* journal);

  // Works on the calling thread until the run has ended.
  std::unique_ptr<ResultData> execute();

  Engine& engine() const noexcept { return engine_; }
  const PlanData& plan() const noexcept { return plan_; }
  const std::shared_ptr<const PlanData>& shared_plan() const noexcept { return shared_plan_; }
  const State& state() const noexcept { return result_->state; }
  StateCore& core() const noexcept { return core_; }
  std::size_t threads() const noexcept { return engine_.arena().threads(); }
  bool keeps_frames() const noexcept { return options_.keep_frames; }
  const std::stop_token& stop_token() const noexcept { return options_.stop_token; }

  Journal* journal() const noexcept { return journal_; }
  Recorder* recorder() const noexcept { return recorder_; }  // null unless the run is durable

  // The thread that waits in execute(), and the run whose node that thread is in, if any.
  std::thread::id caller() const noexcept { return caller_; }
  const Run* outer() const noexcept { return outer_; }

  const femode_t& float_mode() const noexcept { return float_mode_; }

  // Null unless the run can wait for a commit, or its caller has had to share work from outside the arena.
  const std::shared_ptr<Inbox>& inbox() const noexcept { return inbox_; }

  // Whether a step needs more than a call: the run records spans or checkpoints, or has been stopped.
  // Relaxed, all four: the flags publish nothing, and a stop may be seen a node late.
  bool needs_care() const noexcept { return flags_.load(std::memory_order_relaxed) != 0; }
  bool records_spans() const noexcept { return (flags_.load(std::memory_order_relaxed) & spans_flag) != 0; }
  bool stopped() const noexcept { return (flags_.load(std::memory_order_relaxed) & stop_flag) != 0; }
  void stop() noexcept { flags_.fetch_or(stop_flag, std::memory_order_relaxed); }

  // What follows a node that has been recorded: `next`, or first a wait for the commit.
  Task* after_checkpoint(Task& next) noexcept;

  // Only if records_spans().
  RunTrace& trace() const noexcept { return *trace_; }

  // Each gives a Value that holds a Failure. The first is for the exception that is being handled.
  Value current_failure(std::uint32_t node, Path path) const noexcept;
  Value cancellation(std::uint32_t node, Path path) const noexcept;
  Value pausing(std::uint32_t node, Path path) const noexcept;

 private:
  static constexpr std::uint8_t spans_flag = 1;
  static constexpr std::uint8_t stop_flag = 2;
  static constexpr std::uint8_t durable_flag = 4;

  struct Stop {
    void operator()() const noexcept { run->stop(); }
    Run* run;
  };

  void bind(const Inputs& inputs);
  void bind_memory();
  void start_trace(const Worker& worker);
  void open_inbox();
  void conclude() noexcept;
  void fail_as_a_whole() noexcept;
  Value make_failure(std::uint32_t node, Path path, const char* message, Failure::Kind kind) const noexcept;
  void share(Worker::Unfinished unfinished);
  Task* resume(Worker& worker) noexcept override;
  void note_outputs_without_value();

  Engine& engine_;
  const std::shared_ptr<const PlanData>& shared_plan_;
  const PlanData& plan_;
  const RunOptions& options_;
  Journal* const journal_;
  Recorder* const recorder_;
  const std::thread::id caller_ = std::this_thread::get_id();
  const Run* const outer_;
  bool concluded_ = false;
  std::unique_ptr<ResultData> result_;
  StateCore& core_;
  Atomic<std::uint8_t> flags_;
  femode_t float_mode_{};
  std::shared_ptr<Inbox> inbox_;
  std::unique_ptr<RunTrace> trace_;
  std::array<Slot*, main_level + 1> levels_;
  Place place_;
  std::optional<std::stop_callback<Stop>> on_stop_;
  alignas(cache_line) BlockRun top_;
};

inline Context to_context(Path path) { return Context(std::vector(path.begin(), path.end())); }

}  // namespace cellflow::detail
