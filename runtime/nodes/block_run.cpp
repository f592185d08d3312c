#include "runtime/nodes/block_run.hpp"

#include <algorithm>
#include <new>
#include <span>
#include <utility>

#include "runtime/nodes/failures.hpp"
#include "runtime/nodes/fork_thresholds.hpp"
#include "runtime/nodes/forked_block.hpp"

namespace cellflow::detail {
namespace {

// Returns how many levels of a recursion it takes to make some dozens of tasks for each thread.
std::uint32_t eager_levels(const Block& block, std::size_t threads) noexcept {
  constexpr std::size_t tasks_for_each_thread = 32;
  const auto width = static_cast<std::size_t>(std::ranges::count_if(block.strands, &Strand::recurses));
  std::uint32_t levels = 0;
  for (std::size_t tasks = 1; tasks < tasks_for_each_thread * threads; tasks *= std::max<std::size_t>(width, 2))
    ++levels;
  return levels;
}

}  // namespace

BlockRun::BlockRun(const ActiveRun& run, const Block& block, const FrameView& view)
    : run_(run),
      block_(block),
      view_(view),
      mode_(run.mode),
      may_fork_(!block.strands.empty() && (run.threads > 1 || block.waits)),
      forks_on_demand_(block.recurses && !block.waits),
      eager_levels_(forks_on_demand_ ? eager_levels(block, run.threads) : 0),
      tasks_(block.tasks) {}

BlockRun::~BlockRun() = default;

Task* BlockRun::resume(TaskRunner& runner) noexcept {
  Task* inner = advance(runner, next_step_, static_cast<std::uint32_t>(block_.steps.size()), *this);
  return inner != nullptr ? inner : parent_;
}

// Runs the block in line, and times it as a whole. Timing each strand costs several times as much as a cheap block. So
// the next execution does that only if this one was slow, or did not finish here and so could not be timed.
Task* BlockRun::start_timed(TaskRunner& runner) noexcept {
  Cost* const costs = runner.costs() + block_.first_cost;
  const Ticks start = ticks_now();
  Task* const inner = start_in_line(runner);
  const Ticks ticks = ticks_between(start, ticks_now());
  const std::size_t strands = block_.strands.size();
  const bool cheap = inner == nullptr && ticks <= worth_forking_block(strands);
  ForkedBlock::until_sample(costs).set(cheap ? executions_between_samples + 1 : 0);
  if (ticks > worth_forking + (strands * heavy_strand)) ForkedBlock::block_weight(costs).observe(Weight::brief);
  return inner;
}

Task* BlockRun::start_forked(TaskRunner& runner) noexcept {
  try {
    if (!forked_) forked_ = std::make_unique<ForkedBlock>(*this);
  } catch (const std::bad_alloc&) {
    return start_in_line(runner);  // running in line needs no memory
  }
  return forked_->start(runner);
}

// Returns null if the node has failed because its task could not be made.
Task* BlockRun::start_new_node_task(TaskRunner& runner, const Step& step, Task& self) noexcept {
  std::unique_ptr<NodeTask>& task = tasks_[step.task];
  try {
    if (!task) task = make_node_task(*this, step.node);
  } catch (...) {
    note_exception(step.node);
    return nullptr;
  }
  return task->start(runner, self);
}

bool BlockRun::skip_or_cancel(const Step& step) noexcept {
  const PlanNode& node = run_.plan.nodes[step.node];
  if (failed() && skip_after_failure(node)) return true;
  if (!view_.stop->stopped()) return false;
  note_failure(node, cancellation(run_.plan, step.node, view_));
  return true;
}

// A node is skipped if one of its predecessors has no value. Its outputs then hold that predecessor's Failure.
bool BlockRun::skip_after_failure(const PlanNode& node) noexcept {
  for (const std::uint32_t slot : node.predecessor_slots) {
    const Slot& predecessor = view_.slots[slot];
    if (predecessor.status() == SlotStatus::set) continue;
    publish_without_value(node, SlotStatus::skipped, predecessor.peek());
    return true;
  }
  return false;
}

void BlockRun::note_exception(std::uint32_t node) noexcept {
  note_failure(run_.plan.nodes[node], current_failure(run_.plan, node, view_));
}

void BlockRun::note_failure(const PlanNode& node, const Value& failure) noexcept {
  publish_without_value(node, SlotStatus::failed, failure);
  // Relaxed: only this node's successors and the block's end need to see the flag, and their join counters order that.
  failed_.store(true, std::memory_order_relaxed);
}

void BlockRun::publish_without_value(const PlanNode& node, SlotStatus status, const Value& failure) const noexcept {
  skip_the_rest_of(node);
  for (Slot& output : std::span(view_.slots + node.first_output, node.outputs)) output.publish(failure, status);
}

void BlockRun::skip_the_rest_of(const PlanNode& node) const noexcept {
  if (!view_.retained) return;  // nothing can read those slots in a frame that State does not show
  for (Slot& slot : std::span(view_.slots + node.first_slot, view_.slots + node.first_output)) {
    if (slot.status() == SlotStatus::absent) slot.publish({}, SlotStatus::skipped);
  }
}

const Value& BlockRun::first_failure() const noexcept {
  const Slot* first = view_.slots;
  FirstFailure failures;
  for (const Step& step : block_.steps) {
    const Slot& slot = view_.slots[step.first_output];
    if (slot.status() == SlotStatus::failed && failures.comes_first(slot.peek(), step.node)) first = &slot;
  }
  return first->peek();
}

}  // namespace cellflow::detail
