#pragma once

#include <cellflow/node_context.hpp>
#include <cstdint>
#include <memory>
#include <vector>

#include "runtime/executor/task_runner.hpp"
#include "runtime/graph/frame_view.hpp"
#include "runtime/graph/plan_data.hpp"
#include "runtime/nodes/active_run.hpp"
#include "runtime/nodes/node_task.hpp"
#include "runtime/nodes/recursion.hpp"

namespace cellflow::detail {

class ForkedBlock;

// Runs one block in one FrameView, as often as it is started. A block that is a chain, or is known to be cheap, runs
// in line: as a plain loop over its steps. Any other block is handed to a ForkedBlock. A BlockRun keeps what it
// allocates for the next execution.
//
// Times say nothing of a block that holds a recursion, since its executions have every size. It forks in the first few
// levels, which gives the threads large tasks, and whenever the run has no task in reserve. Otherwise it goes depth
// first.
//
// Threads: one at a time, apart from advance() and note_failure(), which the strands of a ForkedBlock share.
class BlockRun final : public Task {
 public:
  BlockRun(const ActiveRun& run, const Block& block, const FrameView& view);
  ~BlockRun() override;

  // Returns null if the block has finished already. Otherwise it returns a task to run, and `parent` is resumed when
  // the block has finished.
  [[gnu::always_inline]] Task* start(TaskRunner& runner, Task& parent, std::uint64_t parent_span) noexcept {
    parent_ = &parent;
    parent_span_ = parent_span;
    failed_.store(false, std::memory_order_relaxed);  // Relaxed: see note_failure().
    if (may_fork_) {
      if (forks_on_demand_) {
        if (view_.recursion->depth < eager_levels_ || !runner.has_spare_tasks()) return start_forked(runner);
        return start_in_line(runner);
      }
      Cost& until_sample = runner.costs()[block_.first_cost];
      const std::uint32_t left = until_sample.get();
      if (left <= 1) return left == 0 ? start_forked(runner) : start_timed(runner);
      until_sample.set(left - 1);
    }
    return start_in_line(runner);
  }

  // These three tell how a block has finished.
  bool failed() const noexcept { return failed_.load(std::memory_order_relaxed); }  // Relaxed: see note_failure().
  const Value& first_failure() const noexcept;
  const Value& result(std::size_t index) const noexcept { return block_.results[index].in(view_.levels); }

  // Runs the steps from `next` up to `end`, and returns null after the last. At a step that is more than a call, it
  // moves `next` past that step and returns a task to run, which resumes `self` when the step is done.
  Task* advance(TaskRunner& runner, std::uint32_t& next, std::uint32_t end, Task& self) noexcept;

  // Publishes `failure` in the node's outputs.
  void note_failure(const PlanNode& node, const Value& failure) noexcept;

  // Marks as skipped the nodes inside `node` that did not run, such as those in the other arms of a branch.
  void skip_the_rest_of(const PlanNode& node) const noexcept;

  const ActiveRun& run() const noexcept { return run_; }
  const Block& block() const noexcept { return block_; }
  const FrameView& view() const noexcept { return view_; }
  Task* parent() const noexcept { return parent_; }
  std::uint64_t parent_span() const noexcept { return parent_span_; }

 private:
  Task* resume(TaskRunner& runner) noexcept override;
  [[gnu::always_inline]] Task* start_in_line(TaskRunner& runner) noexcept {
    next_step_ = 0;
    return advance(runner, next_step_, static_cast<std::uint32_t>(block_.steps.size()), *this);
  }
  Task* start_timed(TaskRunner& runner) noexcept;
  Task* start_forked(TaskRunner& runner) noexcept;
  [[gnu::always_inline]] Task* start_node_task(TaskRunner& runner, const Step& step, Task& self) noexcept {
    NodeTask* const task = tasks_[step.task].get();
    return task != nullptr ? task->start(runner, self) : start_new_node_task(runner, step, self);
  }
  Task* start_new_node_task(TaskRunner& runner, const Step& step, Task& self) noexcept;

  // Each of these returns true if it has published the node's outputs, so that the node must not run.
  bool skip_or_cancel(const Step& step) noexcept;
  bool skip_after_failure(const PlanNode& node) noexcept;

  void note_exception(std::uint32_t node) noexcept;
  void publish_without_value(const PlanNode& node, SlotStatus status, const Value& failure) const noexcept;

  // These are for RunMode::recorded, and are defined in recorded_steps.cpp.
  Task* advance_recorded(TaskRunner& runner, std::uint32_t& next, std::uint32_t end, Task& self) noexcept;
  Task* run_recorded_step(TaskRunner& runner, const Step& step, Task& self) noexcept;
  bool restore(const Step& step) noexcept;
  bool call_with_span(TaskRunner& runner, const Step& step) noexcept;
  bool try_call(const Step& step, NodeContext& context) noexcept;
  void call_and_checkpoint(const Step& step, NodeContext& context) const;

  const ActiveRun& run_;
  const Block& block_;
  const FrameView& view_;
  const RunMode mode_;
  const bool may_fork_;
  const bool forks_on_demand_;
  const std::uint32_t eager_levels_;
  Atomic<bool> failed_{false};
  std::uint32_t next_step_ = 0;
  Task* parent_ = nullptr;
  std::uint64_t parent_span_ = 0;
  std::vector<std::unique_ptr<NodeTask>> tasks_;  // each is made when its node first runs
  std::unique_ptr<ForkedBlock> forked_;
};

// This is the inner loop of every plain run. Until something fails, no step has to look at its predecessors.
[[gnu::always_inline]] inline Task* BlockRun::advance(TaskRunner& runner, std::uint32_t& next, std::uint32_t end,
                                                      Task& self) noexcept {
  if (mode_ == RunMode::recorded) [[unlikely]]
    return advance_recorded(runner, next, end, self);
  NodeContext context(*this);
  const StopState& stop = *view_.stop;
  const Levels levels = view_.levels;
  Slot* const slots = view_.slots;
  const Step* const steps = block_.steps.data();
  for (const Step *step = steps + next, *last = steps + end; step != last; ++step) {
    if (failed() || stop.stopped()) [[unlikely]] {
      if (skip_or_cancel(*step)) continue;
    }
    if (step->function == nullptr) [[unlikely]] {
      next = static_cast<std::uint32_t>(step - steps) + 1;
      if (Task* inner = start_node_task(runner, *step, self)) return inner;
      continue;
    }
    context.node_ = step->node;
    try {
      step->function->call(step->arguments, levels, slots + step->first_output, context);
    } catch (...) {
      note_exception(step->node);
    }
  }
  return nullptr;
}

}  // namespace cellflow::detail
