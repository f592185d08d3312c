#include "runtime/nodes/block_run.hpp"

#include "runtime/durable/recorder.hpp"
#include "runtime/host/run.hpp"
#include "runtime/nodes/attempt_task.hpp"
#include "runtime/nodes/compound_task.hpp"
#include "runtime/nodes/forked_block.hpp"
#include "runtime/nodes/node_span.hpp"

namespace cellflow::detail {

BlockRun::BlockRun(Run& run, const Block& block, const FrameView& place)
    : run_(run),
      block_(block),
      place_(place),
      may_fork_(!block.strands.empty() && (run.threads() > 1 || block.waits)),
      tasks_(block.tasks) {}

BlockRun::~BlockRun() = default;

Task* BlockRun::resume(TaskRunner& worker) noexcept {
  Task* inner = advance(worker, next_step_, static_cast<std::uint32_t>(block_.steps.size()), *this);
  return inner != nullptr ? inner : parent_;
}

// Timing every strand costs several times a cheap block, so it is done only if the whole block is slow, or cannot be
// timed here.
Task* BlockRun::start_timed(TaskRunner& worker) noexcept {
  Cost* const costs = worker.costs() + block_.first_cost;
  const Ticks start = ticks_now();
  Task* const inner = start_in_line(worker);
  const Ticks ticks = ticks_between(start, ticks_now());
  const std::size_t strands = block_.strands.size();
  const bool cheap = inner == nullptr && ticks <= worth_forking_block(strands);
  ForkedBlock::until_sample(costs).set(cheap ? executions_between_samples + 1 : 0);
  if (ticks > worth_forking + (strands * heavy_strand)) ForkedBlock::verdict(costs).observe(Weight::brief);
  return inner;
}

Task* BlockRun::start_forked(TaskRunner& worker) noexcept {
  try {
    if (!forked_) forked_ = std::make_unique<ForkedBlock>(*this);
  } catch (const std::bad_alloc&) {
    return start_in_line(worker);  // which needs no memory
  }
  return forked_->start(worker);
}

Task* BlockRun::careful_step(TaskRunner& worker, const Step& step, Task& self) noexcept {
  const PlanNode& node = run_.plan().nodes[step.node];
  if (failed() && skip_after_failure(node)) return nullptr;
  if (place_.halt->stopped()) {
    note_failure(node, cancellation(run_.plan(), step.node, place_));
    return nullptr;
  }
  const bool durable = run_.recorder() != nullptr;
  if (durable && restore_or_pause(step)) return nullptr;
  if (step.function == nullptr) return start_task(worker, step, self);
  return careful_call(worker, step) && durable ? run_.after_checkpoint(self) : nullptr;
}

// Whether that is all there is to do for the node.
bool BlockRun::restore_or_pause(const Step& step) noexcept {
  const PlanNode& node = run_.plan().nodes[step.node];
  try {
    if (run_.recorder()->restore(run_, step.node, place_)) {
      skip_the_rest_of(node);
      return true;
    }
    if (node.kind != NodeKind::pause) return false;
    run_.recorder()->note_pause(step.node, place_);
    note_failure(node, pausing(run_.plan(), step.node, place_));
  } catch (...) {
    note_exception(step.node);
  }
  return true;
}

Task* BlockRun::start_task(TaskRunner& worker, const Step& step, Task& self) noexcept {
  const PlanNode& node = run_.plan().nodes[step.node];
  std::unique_ptr<NodeTask>& task = tasks_[node.task];
  try {
    if (!task && !node.policy) task = make_activity(*this, step.node);
    if (!task) task = node.compound ? make_compound_guard(*this, step.node) : make_call_guard(*this, step.node);
  } catch (...) {
    note_exception(step.node);
    return nullptr;
  }
  return task->start(worker, self);
}

// Into slots of its own first: if the checkpoint cannot be made, the node fails, and must not have published.
void BlockRun::recorded_call(const Step& step, NodeContext& context) const {
  std::vector<Slot> scratch(run_.plan().nodes[step.node].outputs);
  step.function->call(step.arguments, place_.levels, scratch.data(), context);
  List outputs;
  outputs.reserve(scratch.size());
  for (Slot& slot : scratch) outputs.push_back(slot.take());
  run_.recorder()->record(step.node, place_, outputs, context.notes_);
  for (Slot* slot = place_.slots + step.first_output; Value & output : outputs) (slot++)->publish(std::move(output));
}

bool BlockRun::careful_call(TaskRunner& worker, const Step& step) noexcept {
  NodeContext context(*this);
  SpanNotes notes;
  NodeSpan span;
  context.node_ = step.node;
  context.notes_ = &notes;
  const bool has_span = run_.records_spans() && !run_.plan().nodes[step.node].helper;
  if (has_span) span.open(run_, worker, place_.attempt);
  bool succeeded = true;
  try {
    run_.recorder() != nullptr
        ? recorded_call(step, context)
        : step.function->call(step.arguments, place_.levels, place_.slots + step.first_output, context);
  } catch (...) {
    note_exception(step.node);
    succeeded = false;
  }
  // A helper's failure is otherwise in the span around it, or at the top is the run's error.
  const bool only_witness =
      !succeeded && !has_span && run_.records_spans() && parent_span_ == 0 && !place_.path.empty();
  if (only_witness) span.open(run_, worker, place_.attempt);
  if (has_span || only_witness)
    span.close(*this, worker, step.node, &notes, succeeded ? Value() : place_.slots[step.first_output].peek());
  return succeeded;
}

bool BlockRun::skip_after_failure(const PlanNode& node) noexcept {
  for (const std::uint32_t slot : node.predecessor_slots) {
    const Slot& predecessor = place_.slots[slot];
    if (predecessor.status() == SlotStatus::set) continue;
    publish_without_value(node, SlotStatus::skipped, predecessor.peek());
    return true;
  }
  return false;
}

void BlockRun::note_exception(std::uint32_t node) noexcept {
  note_failure(run_.plan().nodes[node], current_failure(run_.plan(), node, place_));
}

void BlockRun::note_failure(const PlanNode& node, const Value& failure) noexcept {
  publish_without_value(node, SlotStatus::failed, failure);
  // Relaxed: only this node's successors and the block's end need to see it, and their join counters order that.
  failed_.store(true, std::memory_order_relaxed);
}

void BlockRun::publish_without_value(const PlanNode& node, SlotStatus status, const Value& failure) const noexcept {
  skip_the_rest_of(node);
  for (Slot& output : std::span(place_.slots + node.first_output, node.outputs)) output.publish(failure, status);
}

void BlockRun::skip_the_rest_of(const PlanNode& node) const noexcept {
  if (!place_.retained) return;  // then nothing can read them
  for (Slot& slot : std::span(place_.slots + node.first_slot, place_.slots + node.first_output)) {
    if (slot.status() == SlotStatus::absent) slot.publish({}, SlotStatus::skipped);
  }
}

// In declaration order, within the earliest kind.
const Value& BlockRun::first_failure() const noexcept {
  const Slot* first = place_.slots;
  std::pair first_rank(Failure::Kind::paused, UINT32_MAX);
  for (const Step& step : block_.steps) {
    const Slot& slot = place_.slots[step.first_output];
    if (slot.status() != SlotStatus::failed) continue;
    if (const std::pair rank(read<Failure>(slot.peek()).kind(), step.node); rank < first_rank) {
      first = &slot;
      first_rank = rank;
    }
  }
  return first->peek();
}

}  // namespace cellflow::detail
