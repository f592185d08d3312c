#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "runtime/graph/plan_owner.hpp"
#include "trace/store/checkpoint_store.hpp"

namespace cellflow::detail {

// The plans with which a Runtime can resume runs by itself.
//
// Threads: any number.
class KnownPlans {
 public:
  using Pointer = std::shared_ptr<const PlanOwner>;

  explicit KnownPlans(bool allows_additions) noexcept : allows_additions_(allows_additions) {}

  // The plan takes the place of an earlier one with the same identity.
  void add(const std::shared_ptr<const PlanData>& plan);

  // Returns the plan for the runs of a saved plan, or null. Of several that fit equally, it is the one added last.
  Pointer find(const CheckpointReader& store, const std::string& saved_name);

  // Returns `plan` if it is the saved one, and otherwise null. It need not have been added.
  static Pointer if_it_fits(const std::shared_ptr<const PlanData>& plan, const CheckpointReader& store,
                            const std::string& saved_name);

 private:
  const bool allows_additions_;
  std::mutex mutex_;
  std::vector<Pointer> plans_;
  std::map<std::string, Pointer> by_saved_name_;  // what find() has worked out, also where it found none
};

}  // namespace cellflow::detail
