// Each function here returns a Value that holds a Failure. If there is no memory to make one, it returns the one that
// the plan has made beforehand.
#pragma once

#include <cellflow/failure.hpp>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <utility>

#include "runtime/graph/frame_view.hpp"
#include "runtime/graph/plan_data.hpp"
#include "runtime/threads/stop_state.hpp"

namespace cellflow::detail {

// The node has thrown `error`. If its work had been stopped, that counts as the node's answer to the stop.
Value failure_from(const std::exception_ptr& error, const PlanData& plan, std::uint32_t node,
                   const FrameView& view) noexcept;

// As failure_from(), for the exception that is being handled.
Value current_failure(const PlanData& plan, std::uint32_t node, const FrameView& view) noexcept;

// A stop has kept the node from starting or finishing.
Value cancellation(const PlanData& plan, std::uint32_t node, const FrameView& view) noexcept;

Value timing_out(const PlanData& plan, std::uint32_t node, const FrameView& view) noexcept;
Value pausing(const PlanData& plan, std::uint32_t node, const FrameView& view) noexcept;
Value behind_a_pause(const PlanData& plan, std::uint32_t node, const FrameView& view) noexcept;
Value stopped_before_start(const PlanData& plan, StopState::Reason reason) noexcept;

// The first is for each call that a recursion gives up. The second is for the call that started it, or for no_node if
// the run did.
Value inside_endless_recursion(const PlanData& plan, std::uint32_t node, const FrameView& view) noexcept;
Value endless_recursion(const PlanData& plan, std::uint32_t node, const FrameView& view,
                        std::uint32_t max_depth) noexcept;

// Finds the failure that a block or a loop reports. A failure comes before a cancel, and a cancel before a pause. Of
// the same kind, the lowest position comes first: that of the first declared node, or of the first iteration.
class FirstFailure {
 public:
  // Returns whether this failure comes before all those that were given earlier.
  bool comes_first(const Value& failure, std::size_t position) noexcept {
    const std::pair rank(read<Failure>(failure).kind(), position);
    if (rank >= first_rank_) return false;
    first_rank_ = rank;
    return true;
  }

 private:
  std::pair<Failure::Kind, std::size_t> first_rank_{Failure::Kind::paused, SIZE_MAX};
};

}  // namespace cellflow::detail
