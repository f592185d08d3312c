#pragma once

#include <cellflow/graph.hpp>

#include "runtime/graph/plan_owner.hpp"

namespace cellflow::detail {

// Gives cellflow's own code the GraphBuilder inside a Graph and the PlanOwner inside a Plan. Users can reach neither.
struct GraphAccess {
  static GraphBuilder& builder(const Graph& graph) { return graph.builder(); }
  static const PlanOwner& owner(const Plan& plan) noexcept { return *plan.owner_; }
};

}  // namespace cellflow::detail
