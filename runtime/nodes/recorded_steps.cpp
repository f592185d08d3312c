// The members of BlockRun that run the steps of a run which is traced, durable or sends events.
#include <utility>
#include <vector>

#include "runtime/nodes/block_run.hpp"
#include "runtime/nodes/commit_wait.hpp"
#include "runtime/nodes/failures.hpp"
#include "runtime/nodes/node_span.hpp"

namespace cellflow::detail {

Task* BlockRun::advance_recorded(TaskRunner& runner, std::uint32_t& next, std::uint32_t end, Task& self) noexcept {
  while (next != end) {
    const Step& step = block_.steps[next];
    ++next;
    if (Task* inner = run_recorded_step(runner, step, self)) return inner;
  }
  return nullptr;
}

// Returns null if the step is done, and otherwise a task to run, which resumes `self` when it is.
Task* BlockRun::run_recorded_step(TaskRunner& runner, const Step& step, Task& self) noexcept {
  if (skip_or_cancel(step)) return nullptr;
  const bool durable = run_.recorder != nullptr;
  if (durable && restore(step)) return nullptr;
  if (step.function == nullptr) return start_node_task(runner, step, self);
  const bool succeeded = call_with_span(runner, step);
  const bool has_checkpoint = succeeded && durable && !run_.plan.nodes[step.node].helper;
  return has_checkpoint ? after_checkpoint(run_, self) : nullptr;
}

// Returns true if the node's outputs were saved by an earlier run, or if the node has failed because they are damaged.
bool BlockRun::restore(const Step& step) noexcept {
  try {
    if (!run_.recorder->restore(step.node, view_, run_.labels())) return false;
    skip_the_rest_of(run_.plan.nodes[step.node]);
  } catch (...) {
    note_exception(step.node);
  }
  return true;
}

// Returns whether the node has succeeded.
bool BlockRun::call_with_span(TaskRunner& runner, const Step& step) noexcept {
  NodeContext context(*this);
  SpanNotes notes;
  context.node_ = step.node;
  context.notes_ = &notes;
  if (!run_.watches_nodes()) return try_call(step, context);

  NodeSpan span;
  const bool is_helper = run_.plan.nodes[step.node].helper;
  if (!is_helper) span.open(*this, runner, step.node, view_.attempt);
  const bool succeeded = try_call(step, context);
  if (is_helper) {
    // A helper has no span. Its failure shows in the span around it, or at the top of the graph as the run's error. It
    // gets a span only where neither would tell of the failure.
    const bool shows_elsewhere = parent_span_ != 0 || view_.path.empty();
    if (succeeded || shows_elsewhere) return succeeded;
    span.open(*this, runner, step.node, view_.attempt);
  }
  span.close(*this, runner, step.node, &notes, succeeded ? Value() : view_.slots[step.first_output].peek());
  return succeeded;
}

bool BlockRun::try_call(const Step& step, NodeContext& context) noexcept {
  try {
    if (run_.recorder != nullptr) {
      call_and_checkpoint(step, context);
    } else {
      step.function->call(step.arguments, view_.levels, view_.slots + step.first_output, context);
    }
    return true;
  } catch (...) {
    note_exception(step.node);
    return false;
  }
}

// The function writes into scratch slots. If the checkpoint cannot be made the node fails, and must not have published.
void BlockRun::call_and_checkpoint(const Step& step, NodeContext& context) const {
  std::vector<Slot> scratch(run_.plan.nodes[step.node].outputs);
  step.function->call(step.arguments, view_.levels, scratch.data(), context);
  List outputs;
  outputs.reserve(scratch.size());
  for (Slot& slot : scratch) outputs.push_back(slot.take());
  run_.recorder->record(step.node, view_, outputs, context.notes_->tags, context.notes_->firings);
  for (std::size_t i = 0; i < outputs.size(); ++i) view_.slots[step.first_output + i].publish(std::move(outputs[i]));
}

}  // namespace cellflow::detail
