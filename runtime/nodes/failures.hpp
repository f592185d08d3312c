// Each function here returns a Value that holds a Failure. If there is no memory to make one, it returns the one that
// the plan has made beforehand.
#pragma once

#include <cstdint>
#include <exception>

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
Value stopped_before_start(const PlanData& plan, StopState::Reason reason) noexcept;

}  // namespace cellflow::detail
