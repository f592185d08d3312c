// Attempts at a loop, branch, subgraph or reduce. Slots are written once, so each attempt has a frame of its own in
// place of the one around the node, and only the last is copied back.
#include <algorithm>

#include "runtime/nodes/attempt_task.hpp"
#include "runtime/nodes/compound_task.hpp"

namespace cellflow::detail {
namespace {

std::size_t own_level(const FrameView& place) noexcept { return main_level + place.path.size(); }

// Those of the node's own frame that it looks at.
std::vector<std::uint32_t> slots_read(const PlanData& plan, const PlanNode& node, const FrameView& place) {
  std::vector<std::uint32_t> slots = node.predecessor_slots;
  for (const std::uint32_t read : node.reads) {
    const Operand& operand = plan.variables[read].operand;
    if (operand.level == own_level(place)) slots.push_back(operand.slot);
  }
  std::ranges::sort(slots);
  return slots;
}

struct AttemptFrame {
  AttemptFrame(Run& run, const PlanNode& node, const FrameView& outer, std::uint32_t number,
               const std::vector<std::uint32_t>& reads)
      : frame(std::max(node.first_output + node.outputs, reads.empty() ? 0 : reads.back() + 1)),
        levels(outer.levels, outer.levels + own_level(outer) + 1),
        halt(outer.halt->token()),
        place(outer),
        block(run, no_steps, place) {
    place.slots = levels.back() = frame.slots().data();
    place.levels = levels.data();
    place.halt = &halt;
    place.attempt = number;
    for (const std::uint32_t slot : reads) {
      if (place.slots[slot].status() == SlotStatus::absent) place.slots[slot].publish(outer.slots[slot].peek());
    }
    halt.follow(*outer.halt);
  }

  Frame frame;
  std::vector<Slot*> levels;
  StopState halt;
  FrameView place;
  const Block no_steps{};
  BlockRun block;
  std::unique_ptr<CompoundTask> activity;
};

class CompoundAttempts final : public AttemptTask {
 public:
  using AttemptTask::AttemptTask;

 private:
  Task* proceed(TaskRunner& worker) noexcept override {
    if (running_) return collect(worker);
    try {
      trial_ = std::make_unique<AttemptFrame>(run(), node_, place(), attempt_number(),
                                              slots_read(run().plan(), node_, place()));
      trial_->activity = make_activity(trial_->block, index_);
      if (policy_.timeout.count() != 0)
        trial_->halt.expire_at(run().engine().timers(), instant_after(policy_.timeout), StopState::Reason::timeout);
    } catch (...) {
      trial_.reset();
      return failed(worker, current_failure(), nullptr);
    }
    running_ = true;
    return trial_->activity->start_within(*this, span_.id());
  }

  Task* collect(TaskRunner& worker) noexcept {
    running_ = false;
    trial_->halt.disconnect();
    if (trial_->halt.stopped() && halt().reason_by_now() == StopState::Reason::none)
      return failed(worker, timing_out(run().plan(), index_, place()), nullptr);
    Slot* const slots = trial_->place.slots;
    if (trial_->block.failed()) return failed(worker, slots[node_.first_output].peek(), nullptr);
    // An earlier attempt of a node around this one may have saved the fallback, which this must replace.
    if (node_.repeated && policy_.fallback && run().recorder() != nullptr)
      return save(worker, {slots + node_.first_output, node_.outputs});
    for (std::uint32_t slot = node_.first_output; slot < node_.first_output + node_.outputs; ++slot)
      place().slots[slot].publish(slots[slot].take());
    return succeeded(worker, nullptr);
  }

  Task* save(TaskRunner& worker, std::span<Slot> outputs) noexcept {
    Attempt::Verdict verdict{.end = Attempt::End::value};
    try {
      for (Slot& output : outputs) verdict.outputs.push_back(output.take());
    } catch (...) {
      return failed(worker, current_failure(), nullptr);
    }
    return conclude(worker, std::move(verdict));
  }

  void settle() noexcept override {
    if (!trial_) return;
    for (std::uint32_t index = node_.first_slot; place().retained && index < node_.first_output; ++index) {
      const Slot& slot = trial_->place.slots[index];
      if (slot.status() != SlotStatus::absent) place().slots[index].publish(slot.peek(), slot.status());
    }
    trial_.reset();
  }

  std::unique_ptr<AttemptFrame> trial_;
  bool running_ = false;
};

}  // namespace

std::unique_ptr<NodeTask> make_compound_guard(BlockRun& outer, std::uint32_t node) {
  return std::make_unique<CompoundAttempts>(outer, node);
}

}  // namespace cellflow::detail
