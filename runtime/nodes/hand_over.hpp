// Moves a value out of its slot, for a reader that was given Ref::take().
#pragma once

#include <cstddef>

#include "runtime/graph/frame_view.hpp"
#include "runtime/nodes/active_run.hpp"

namespace cellflow::detail {

// Returns the slot's value, and leaves in its place only what the scheduler may still ask of it: a map's tags, and with
// `keeps_digest` its digest. If it throws, the slot is unchanged.
Value hand_over(Slot& slot, bool keeps_digest);

// Tells whether a checkpoint or an idempotency key can need the digest of what `node` has taken.
inline bool needs_digests(const ActiveRun& run, const PlanNode& node) noexcept {
  return node.repeated || (run.recorder != nullptr && run.plan.collects());
}

// Hands over one of the values that `node` takes. It stays in its slot too if another node may be making its digest.
inline Value hand_over_to(const ActiveRun& run, const PlanNode& node, Slot& slot) {
  const bool keeps_digest = needs_digests(run, node);
  return keeps_digest && node.takes_what_others_digest ? slot.peek() : hand_over(slot, keeps_digest);
}

// Returns a value that `node` reads from outside. It is handed over if the node takes it.
inline Value value_for(const ActiveRun& run, const PlanNode& node, const Operand& operand, const FrameView& view) {
  Slot& slot = operand.slot_in(view.levels);
  return node.takes(operand) ? hand_over_to(run, node, slot) : slot.peek();
}

// Returns a result of one of the node's blocks, which has finished. It is handed over if something takes it.
inline Value result_for(const ActiveRun& run, const PlanNode& node, const Block& block, std::size_t result,
                        const FrameView& view) {
  Slot& slot = block.results[result].slot_in(view.levels);
  if (block.hands_over.empty() || !block.hands_over[result]) return slot.peek();
  return node.takes(block.results[result]) ? hand_over_to(run, node, slot) : hand_over(slot, /*keeps_digest=*/false);
}

}  // namespace cellflow::detail
