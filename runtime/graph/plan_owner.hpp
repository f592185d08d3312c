#pragma once

#include <array>
#include <cellflow/detail/atomic.hpp>
#include <cstddef>
#include <memory>
#include <utility>

#include "runtime/graph/plan_data.hpp"

namespace cellflow::detail {

// Owns the data of a Plan. Every Result keeps its plan alive, so a single reference count would be a cache line that
// all runs write. The owner therefore has many shares, each with its own count, and each calling thread copies one of
// them.
class PlanOwner {
 public:
  using Pointer = std::shared_ptr<const PlanData>;

  explicit PlanOwner(Pointer plan) : plan_(std::move(plan)) {
    for (Pointer& share : shares_) share = Pointer(std::make_shared<Padded>(plan_), plan_.get());
  }

  // A weak pointer must be made from this pointer. Only then does it expire exactly when the plan is destroyed.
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
