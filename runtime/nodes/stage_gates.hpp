#pragma once

#include <cstddef>
#include <vector>

#include "runtime/nodes/compound_task.hpp"
#include "runtime/nodes/hand_over.hpp"
#include "runtime/nodes/stage_gate.hpp"

namespace cellflow::detail {

// A gate for each in_order stage of a map or a stream.
class StageGates {
 public:
  explicit StageGates(const Compound& loop) : gates_(loop.stages.size()) {}

  // Prepares one execution of the loop, in which at most `width` items are in flight.
  void open(const CompoundTask& loop, std::size_t width) {
    for (std::size_t i = 0; i < gates_.size(); ++i) {
      gates_[i].open(width);
      for (const Operand& start : loop.run().plan.nodes[loop.compound().stages[i]].compound->starts)
        gates_[i].carried().push_back(value_for(loop.run(), loop.node(), start, loop.outer_view()));
    }
  }

  // Must follow open(), also if that has thrown, once no item is in flight.
  void release_values() noexcept {
    for (StageGate& gate : gates_) gate.carried().clear();
  }

  std::vector<StageGate>& all() noexcept { return gates_; }

 private:
  std::vector<StageGate> gates_;
};

}  // namespace cellflow::detail
