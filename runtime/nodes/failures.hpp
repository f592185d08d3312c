// Each of these gives a Value that holds a Failure; without memory, the plan's ready-made one.
#pragma once

#include <exception>

#include "runtime/nodes/iteration.hpp"
#include "runtime/threads/stop_state.hpp"

namespace cellflow::detail {

// For what a node threw. Once the place has been stopped, that counts as the node's answer to the stop.
Value failure_from(const std::exception_ptr& error, const PlanData& plan, std::uint32_t node,
                   const FrameView& place) noexcept;

// The same for the exception that is being handled.
Value current_failure(const PlanData& plan, std::uint32_t node, const FrameView& place) noexcept;

// For a node that its place's stop kept from starting or finishing.
Value cancellation(const PlanData& plan, std::uint32_t node, const FrameView& place) noexcept;

Value timing_out(const PlanData& plan, std::uint32_t node, const FrameView& place) noexcept;
Value pausing(const PlanData& plan, std::uint32_t node, const FrameView& place) noexcept;
Value stopped_before_start(const PlanData& plan, StopState::Reason reason) noexcept;

}  // namespace cellflow::detail
