#pragma once

#include <cellflow/graph.hpp>

#include "runtime/graph/plan_owner.hpp"

namespace cellflow::detail {

// Opens a Graph and a Plan for the project's own code. Users cannot reach either of these.
struct GraphAccess {
  static GraphBuilder& builder(const Graph& graph) { return graph.builder(); }
  static const PlanOwner& owner(const Plan& plan) noexcept { return *plan.owner_; }
};

}  // namespace cellflow::detail
