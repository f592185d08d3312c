#include "runtime/nodes/failures.hpp"

#include "state/cells/span_log.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

using Kind = Failure::Kind;
using Reason = StopState::Reason;

bool is_time(Reason reason) noexcept { return reason == Reason::deadline || reason == Reason::timeout; }

const char* describe(Reason reason) noexcept {
  switch (reason) {
    case Reason::deadline: return "the deadline has passed";
    case Reason::timeout: return "cancelled, since a node around it has timed out";
    case Reason::shutdown: return "cancelled, since the Runtime is shutting down";
    case Reason::lost_race: return "cancelled, since another arm has won the race";
    case Reason::none: return "cancelled, since an earlier iteration has failed";
    default: return "cancelled";
  }
}

// Writes the time in the largest unit that gives a whole number.
std::string describe(std::chrono::nanoseconds time) {
  std::int64_t count = time.count();
  for (const char* unit : {" ns", " us", " ms"}) {
    if (count % 1000 != 0) return std::to_string(count) + unit;
    count /= 1000;
  }
  return std::to_string(count) + " s";
}

template <class Make>
Value unless_out_of_memory(const PlanData& plan, Make make) noexcept {
  try {
    return Value::of(make());
  } catch (const std::bad_alloc&) {
    return plan.out_of_memory;
  }
}

template <class Message>
Value failure_at(const PlanData& plan, std::uint32_t node, const FrameView& view, Kind kind, bool timed_out,
                 Message message, const std::exception_ptr& cause = nullptr) noexcept {
  return unless_out_of_memory(
      plan, [&] { return Failure(plan.shape->nodes[node].path, view.context(), message(), cause, kind, timed_out); });
}

}  // namespace

Value current_failure(const PlanData& plan, std::uint32_t node, const FrameView& view) noexcept {
  const Reason reason = view.stop->reason_by_now();
  return failure_at(plan, node, view, reason == Reason::none ? Kind::failed : Kind::cancelled, is_time(reason),
                    current_exception_message, std::current_exception());
}

Value failure_from(const std::exception_ptr& error, const PlanData& plan, std::uint32_t node,
                   const FrameView& view) noexcept {
  try {
    std::rethrow_exception(error);
  } catch (...) {
    return current_failure(plan, node, view);
  }
}

Value cancellation(const PlanData& plan, std::uint32_t node, const FrameView& view) noexcept {
  const Reason reason = view.stop->reason_by_now();
  return failure_at(plan, node, view, Kind::cancelled, is_time(reason), [&] { return describe(reason); });
}

Value timing_out(const PlanData& plan, std::uint32_t node, const FrameView& view) noexcept {
  return failure_at(plan, node, view, Kind::failed, true,
                    [&] { return "timed out after " + describe(plan.nodes[node].policy->timeout); });
}

Value pausing(const PlanData& plan, std::uint32_t node, const FrameView& view) noexcept {
  return failure_at(plan, node, view, Kind::paused, false,
                    [&] { return plan.nodes[node].sleep ? "paused, sleeping" : "paused, waiting for an answer"; });
}

Value behind_a_pause(const PlanData& plan, std::uint32_t node, const FrameView& view) noexcept {
  return failure_at(plan, node, view, Kind::paused, false,
                    [] { return "paused, behind an item that waits for an answer"; });
}

Value inside_endless_recursion(const PlanData& plan, std::uint32_t node, const FrameView& view) noexcept {
  return failure_at(plan, node, view, Kind::cancelled, false,
                    [] { return "cancelled, since the recursion has gone too deep"; });
}

Value endless_recursion(const PlanData& plan, std::uint32_t node, const FrameView& view,
                        std::uint32_t max_depth) noexcept {
  return unless_out_of_memory(plan, [&] {
    return Failure(node == no_node ? plan.schema.name : plan.shape->nodes[node].path, view.context(),
                   "its recursion would go deeper than " + std::to_string(max_depth) +
                       " calls; does it end? itself(depth) sets the limit");
  });
}

Value stopped_before_start(const PlanData& plan, Reason reason) noexcept {
  return unless_out_of_memory(plan, [&] {
    return Failure(plan.schema.name, {}, describe(reason) + std::string("; the run had not started"), nullptr,
                   Kind::cancelled, is_time(reason));
  });
}

}  // namespace cellflow::detail
