#include "runtime/host/known_plans.hpp"

#include <algorithm>

#include "runtime/durable/plan_identity.hpp"
#include "trace/checkpoints/run_log.hpp"

namespace cellflow::detail {

void KnownPlans::add(const std::shared_ptr<const PlanData>& plan) {
  const std::string& name = PlanIdentity::of(*plan).name;
  const auto has_that_name = [&](const Pointer& each) { return PlanIdentity::of(*each->plan()).name == name; };
  Pointer replaced;  // It is declared first, so that users' functions are destroyed after the mutex is released.
  const std::lock_guard lock(mutex_);
  const auto known = std::ranges::find_if(plans_, has_that_name);
  if (known != plans_.end() && (*known)->plan() == plan) return;
  const Pointer owner = std::make_shared<const PlanOwner>(plan);
  if (known != plans_.end()) {
    replaced = *known;
    plans_.erase(known);
  }
  plans_.push_back(owner);
  by_saved_name_.clear();
}

KnownPlans::Pointer KnownPlans::find(const CheckpointReader& store, const std::string& saved_name) {
  const std::lock_guard lock(mutex_);
  if (const auto known = by_saved_name_.find(saved_name); known != by_saved_name_.end()) return known->second;
  if (plans_.empty() || !store.find({RowKind::plan, saved_name})) return nullptr;
  const PlanRecord saved = RunLog::plan(store, saved_name);
  Pointer best;
  int best_fit = 1;
  for (const Pointer& plan : plans_) {
    const PlanIdentity& identity = PlanIdentity::of(*plan->plan());
    int fit = 0;
    if (identity.name == saved_name) {
      fit = 3;
    } else if (identity.changes_since(saved).empty()) {
      fit = 2;
    } else if (allows_additions_ && identity.changes_besides_additions(saved).empty()) {
      fit = 1;
    }
    if (fit < best_fit) continue;
    best = plan;
    best_fit = fit;
  }
  by_saved_name_[saved_name] = best;
  return best;
}

KnownPlans::Pointer KnownPlans::if_it_fits(const std::shared_ptr<const PlanData>& plan, const CheckpointReader& store,
                                           const std::string& saved_name) {
  KnownPlans alone(/*allows_additions=*/false);
  try {
    alone.add(plan);
  } catch (const CheckpointError&) {
    return nullptr;  // It cannot be durable.
  }
  return alone.find(store, saved_name);
}

}  // namespace cellflow::detail
