#pragma once

#include <cellflow/node_context.hpp>
#include <cstdint>
#include <memory>
#include <vector>

#include "runtime/executor/task.hpp"
#include "runtime/executor/task_runner.hpp"
#include "runtime/graph/plan_data.hpp"
#include "runtime/nodes/failures.hpp"
#include "runtime/nodes/iteration.hpp"
#include "runtime/threads/stop_state.hpp"

namespace cellflow::detail {

class ForkedBlock;

// Runs one block in one place, again and again. A block that is a chain, or is known to be cheap, runs as a plain
// loop over its steps; any other is handed to a ForkedBlock. It keeps what it allocates for the next execution.
//
// Threads: one at a time, apart from advance() and note_failure(), which the strands of a ForkedBlock share.
class BlockRun final : public Task {
 public:
  BlockRun(Run& run, const Block& block, const FrameView& place);
  ~BlockRun() override;

  // Null if the block has finished already. Otherwise it returns a task to run, and `parent` is resumed at the end.
  [[gnu::always_inline]] Task* start(TaskRunner& worker, Task& parent, std::uint64_t parent_span) noexcept {
    parent_ = &parent;
    parent_span_ = parent_span;
    failed_.store(false, std::memory_order_relaxed);  // Relaxed: see note_failure().
    if (may_fork_) {
      Cost& until_sample = worker.costs()[block_.first_cost];
      const std::uint32_t left = until_sample.get();
      if (left <= 1) return left == 0 ? start_forked(worker) : start_timed(worker);
      until_sample.set(left - 1);
    }
    return start_in_line(worker);
  }

  // These three are for a block that has finished.
  bool failed() const noexcept { return failed_.load(std::memory_order_relaxed); }  // Relaxed: see note_failure().
  const Value& first_failure() const noexcept;
  const Value& result(std::size_t index) const noexcept { return block_.results[index].in(place_.levels); }

  // Runs steps from `next` up to `end`. At one that is more than a call, it returns that node's task, which resumes
  // `self`.
  Task* advance(TaskRunner& worker, std::uint32_t& next, std::uint32_t end, Task& self) noexcept;

  // Publishes `failure` in the node's outputs.
  void note_failure(const PlanNode& node, const Value& failure) noexcept;

  Run& run() const noexcept { return run_; }
  const Block& block() const noexcept { return block_; }
  const FrameView& place() const noexcept { return place_; }
  Task* parent() const noexcept { return parent_; }
  std::uint64_t parent_span() const noexcept { return parent_span_; }

  // Marks the nodes in `node`'s arms that did not run.
  void skip_the_rest_of(const PlanNode& node) const noexcept;

 private:
  Task* resume(TaskRunner& worker) noexcept override;
  [[gnu::always_inline]] Task* start_in_line(TaskRunner& worker) noexcept {
    next_step_ = 0;
    return advance(worker, next_step_, static_cast<std::uint32_t>(block_.steps.size()), *this);
  }
  Task* start_timed(TaskRunner& worker) noexcept;
  Task* start_forked(TaskRunner& worker) noexcept;
  Task* careful_step(TaskRunner& worker, const Step& step, Task& self) noexcept;
  Task* start_task(TaskRunner& worker, const Step& step, Task& self) noexcept;
  bool careful_call(TaskRunner& worker, const Step& step) noexcept;  // whether it succeeded
  void recorded_call(const Step& step, NodeContext& context) const;
  bool restore_or_pause(const Step& step) noexcept;
  bool skip_after_failure(const PlanNode& node) noexcept;
  void note_exception(std::uint32_t node) noexcept;
  void publish_without_value(const PlanNode& node, SlotStatus status, const Value& failure) const noexcept;

  Run& run_;
  const Block& block_;
  const FrameView& place_;
  const bool may_fork_;
  Atomic<bool> failed_{false};
  std::uint32_t next_step_ = 0;
  Task* parent_ = nullptr;
  std::uint64_t parent_span_ = 0;
  std::vector<std::unique_ptr<NodeTask>> tasks_;  // each made when its node first runs
  std::unique_ptr<ForkedBlock> forked_;
};

// The inner loop of every run. Until something fails, no step has to look at its predecessors.
[[gnu::always_inline]] inline Task* BlockRun::advance(TaskRunner& worker, std::uint32_t& next, std::uint32_t end,
                                                      Task& self) noexcept {
  NodeContext context(*this);
  const StopState& halt = *place_.halt;
  const Levels levels = place_.levels;
  Slot* const slots = place_.slots;
  const Step* const steps = block_.steps.data();
  for (const Step *step = steps + next, *last = steps + end; step != last; ++step) {
    if (step->function == nullptr || failed() || halt.needs_care()) [[unlikely]] {
      next = static_cast<std::uint32_t>(step - steps) + 1;
      if (Task* inner = careful_step(worker, *step, self)) return inner;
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
