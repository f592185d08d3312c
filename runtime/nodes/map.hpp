#pragma once

#include "runtime/nodes/iteration.hpp"
#include "runtime/nodes/loop_results.hpp"
#include "runtime/nodes/parallel_loop.hpp"

namespace cellflow::detail {

// The parallel map. Each RangeTask has one frame, and runs the body in it for one index after another.
class MapLoop : public ParallelLoop, public Cutoff {
 public:
  MapLoop(BlockRun& outer, std::uint32_t node) : ParallelLoop(outer, node), results_(compound()) {}

  bool excludes(std::uint64_t index) const noexcept override { return index - part_.first > limit(); }

  LoopResults& results() noexcept { return results_; }
  const Iteration::Part& part() const noexcept { return part_; }

 protected:
  std::size_t set_up() override;
  std::unique_ptr<RangeTask> make_range_task() final;
  void publish_results() final;
  void discard_results() noexcept final { results_.discard(); }

  LoopResults results_;
  Iteration::Part part_;
};

}  // namespace cellflow::detail
