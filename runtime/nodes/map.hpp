#pragma once

#include "runtime/nodes/iteration.hpp"
#include "runtime/nodes/loop_results.hpp"
#include "runtime/nodes/parallel_loop.hpp"
#include "runtime/nodes/stage_gates.hpp"

namespace cellflow::detail {

// The parallel map. Each RangeTask has one frame, and runs the body in it for one index after another, or
// for a tile of indices at once where they are cheap.
class MapLoop : public ParallelLoop, public Cutoff {
 public:
  // The maps that make up a stream share its gates. Any other has its own.
  MapLoop(BlockRun& outer, std::uint32_t node, StageGates* shared_gates = nullptr)
      : ParallelLoop(outer, node),
        results_(compound()),
        own_gates_(compound()),
        gates_(shared_gates != nullptr ? *shared_gates : own_gates_) {}

  bool excludes(std::uint64_t index) const noexcept override { return index - part_.first > limit(); }

  LoopResults& results() noexcept { return results_; }
  StageGates& gates() const noexcept { return gates_; }
  const Iteration::Part& part() const noexcept { return part_; }

  bool is_tiled() const noexcept final { return is_tiled_; }

 protected:
  std::size_t set_up() override;
  std::unique_ptr<RangeTask> make_range_task() final;
  void publish_results() final;
  void discard_results() noexcept final {
    results_.discard();
    own_gates_.release_values();
  }

  LoopResults results_;
  Iteration::Part part_;

 private:
  StageGates own_gates_;
  StageGates& gates_;
  bool is_tiled_ = false;  // in the current execution
};

}  // namespace cellflow::detail
