#pragma once

#include <array>
#include <cellflow/detail/atomic.hpp>
#include <cstddef>
#include <memory>

#include "runtime/graph/plan_data.hpp"

namespace cellflow::detail {

// What a Plan holds. Every Result keeps its plan alive, and one reference count would be a cache line that all runs
// write. So there are many shares, each with a count of its own, and each caller's thread takes from one.
class PlanOwner {
 public:
  using Pointer = std::shared_ptr<const PlanData>;

  explicit PlanOwner(Pointer plan) : plan_(std::move(plan)) {
    for (Pointer& share : shares_) share = Pointer(std::make_shared<Padded>(plan_), plan_.get());
  }

  // Only this one expires exactly when the plan goes.
  const Pointer& plan() const noexcept { return plan_; }
  const Pointer& share(std::size_t thread) const noexcept { return shares_[thread % shares_.size()]; }

 private:
  struct Padded {
    explicit Padded(Pointer held) noexcept : plan(std::move(held)) {}

    Pointer plan;
    std::array<std::byte, cache_line> padding{};
  };

  Pointer plan_;
  std::array<Pointer, 64> shares_;
};

}  // namespace cellflow::detail
