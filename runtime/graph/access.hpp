#pragma once

#include <cellflow/graph.hpp>
#include <cellflow/runtime.hpp>

namespace cellflow::detail {

// What the libraries that are built on the runtime need of its public classes, and users must not have.
struct Access {
  static GraphBuilder& builder(const Graph& graph) { return graph.builder(); }
  static const PlanOwner& owner(const Plan& plan) noexcept { return *plan.owner_; }
  static Engine& engine(const Runtime& runtime) noexcept { return *runtime.engine_; }

  template <class Functions>
  static const auto& entries(const Functions& functions) noexcept {
    return functions.entries_;
  }
};

}  // namespace cellflow::detail
