#pragma once

#include "runtime/nodes/iteration.hpp"
#include "runtime/nodes/loop_results.hpp"
#include "runtime/nodes/parallel_loop.hpp"

namespace cellflow::detail {

// The parallel map. Each RangeTask has one frame, and runs the body in it for one index after another, or
// for a tile of indices at once where they are cheap.
class MapLoop : public ParallelLoop, public Cutoff {
 public:
  MapLoop(BlockRun& outer, std::uint32_t node) : ParallelLoop(outer, node), results_(compound()) {}

  bool excludes(std::uint64_t index) const noexcept override { return index - part_.first > limit(); }

  LoopResults& results() noexcept { return results_; }
  const Iteration::Part& part() const noexcept { return part_; }

  bool is_tiled() const noexcept final { return is_tiled_; }

 protected:
  std::size_t set_up() override;
  std::unique_ptr<RangeTask> make_range_task() final;
  void publish_results() final;
  void discard_results() noexcept final { results_.discard(); }

  LoopResults results_;
  Iteration::Part part_;

 private:
  bool is_tiled_ = false;  // in the current execution
};

}  // namespace cellflow::detail
