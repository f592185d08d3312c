// Attempts at a compound node. Slots are written once, so each attempt works in a private copy of
// the frame around the node. Only the last attempt's slots are copied back.
#include <algorithm>

#include "runtime/nodes/attempt_task.hpp"
#include "runtime/nodes/compound_task.hpp"
#include "runtime/nodes/hand_over.hpp"

namespace cellflow::detail {
namespace {

// Returns the slots of the node's own frame that the node reads, in rising order.
std::vector<std::uint32_t> slots_read(const ActiveRun& run, const PlanNode& node, const FrameView& view) {
  const PlanData& plan = run.plan;
  std::vector<std::uint32_t> slots;
  if (needs_digests(run, node)) slots = node.order_only_slots;
  for (const std::uint32_t read : node.reads) {
    const Operand& operand = plan.variables[read].operand;
    if (operand.level == view.level) slots.push_back(operand.slot);
  }
  // A span that fails inside the node reads the stream's item.
  if (plan.knows_places() && view.path.size() == 1) slots.push_back(0);
  std::ranges::sort(slots);
  return slots;
}

// All that one attempt runs in: its frame, its own StopState for the timeout, and an empty block to hold the node.
struct AttemptFrame {
  AttemptFrame(const ActiveRun& run, const PlanNode& node, const FrameView& outer, std::uint32_t number,
               const std::vector<std::uint32_t>& reads)
      : frame(std::max(node.first_output + node.outputs, reads.empty() ? 0 : reads.back() + 1)),
        levels(outer.levels, outer.levels + outer.level + 1),
        stop(outer.stop->token()),
        view(outer),
        block(run, no_steps, view) {
    view.slots = frame.slots().data();
    levels.back() = view.slots;
    view.levels = levels.data();
    view.stop = &stop;
    view.attempt = number;
    for (const std::uint32_t slot : reads) {
      if (view.slots[slot].status() == SlotStatus::absent)
        view.slots[slot].publish(value_for(run, node, {outer.level, slot}, outer));
    }
    stop.follow(*outer.stop);
  }

  Frame frame;
  std::vector<Slot*> levels;
  StopState stop;
  FrameView view;
  const Block no_steps{};
  BlockRun block;
  std::unique_ptr<CompoundTask> task;
};

class CompoundAttempts final : public AttemptTask {
 public:
  using AttemptTask::AttemptTask;

 private:
  Task* proceed(TaskRunner& runner) noexcept override {
    if (running_) return collect(runner);
    try {
      frame_ = std::make_unique<AttemptFrame>(run(), node_, view(), attempt_number(), slots_read(run(), node_, view()));
      frame_->task = make_compound_task(frame_->block, index_);
      if (policy_.timeout.count() != 0)
        frame_->stop.expire_at(run().waits.timers(), instant_after(policy_.timeout), StopState::Reason::timeout);
    } catch (...) {
      frame_.reset();
      return failed(runner, current_failure(), nullptr);
    }
    running_ = true;
    return frame_->task->start_within(*this, span_.id());
  }

  Task* collect(TaskRunner& runner) noexcept {
    running_ = false;
    frame_->stop.disconnect();
    if (frame_->stop.stopped() && stop().reason_by_now() == StopState::Reason::none)
      return failed(runner, timing_out(run().plan, index_, view()), nullptr);
    Slot* const slots = frame_->view.slots;
    if (frame_->block.failed()) return failed(runner, slots[node_.first_output].peek(), nullptr);
    // An earlier attempt of a node around this one may have saved the fallback, which this must replace.
    if (node_.repeated && policy_.fallback && run().recorder != nullptr)
      return save(runner, {slots + node_.first_output, node_.outputs});
    for (std::uint32_t slot = node_.first_output; slot < node_.first_output + node_.outputs; ++slot)
      view().slots[slot].publish(slots[slot].take());
    return succeeded(runner, nullptr);
  }

  Task* save(TaskRunner& runner, std::span<Slot> outputs) noexcept {
    Attempt::Verdict verdict{.end = Attempt::End::value};
    try {
      for (Slot& output : outputs) verdict.outputs.push_back(output.take());
    } catch (...) {
      return failed(runner, current_failure(), nullptr);
    }
    return conclude(runner, std::move(verdict));
  }

  void settle() noexcept override {
    if (!frame_) return;
    const std::uint32_t end = view().retained ? node_.first_output : node_.first_slot;  // only State reads these
    for (std::uint32_t index = node_.first_slot; index < end; ++index) {
      const Slot& slot = frame_->view.slots[index];
      if (slot.status() != SlotStatus::absent) view().slots[index].publish(slot.peek(), slot.status());
    }
    frame_.reset();
  }

  std::unique_ptr<AttemptFrame> frame_;
  bool running_ = false;
};

}  // namespace

std::unique_ptr<NodeTask> make_compound_attempts(BlockRun& outer, std::uint32_t node) {
  return std::make_unique<CompoundAttempts>(outer, node);
}

}  // namespace cellflow::detail
