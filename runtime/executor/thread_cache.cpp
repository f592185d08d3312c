#include "runtime/executor/thread_cache.hpp"

namespace cellflow::detail {

Cost* ThreadCache::find_costs(const std::shared_ptr<const PlanData>& plan) {
  // Padding at both ends: iterations write these, so they share no cache line.
  constexpr std::size_t costs_in_a_line = cache_line / sizeof(Cost);
  auto found = plans_.find(plan->id);
  if (found == plans_.end()) {
    if (plans_.size() >= prune_at_) {
      std::erase_if(plans_, [](const auto& entry) { return entry.second.plan.expired(); });
      prune_at_ = (2 * plans_.size()) + 16;
    }
    found = plans_.emplace(plan->id, PlanCosts{plan, std::vector<Cost>(plan->costs + (2 * costs_in_a_line))}).first;
  }
  last_plan_ = plan->id;
  last_costs_ = found->second.costs.data() + costs_in_a_line;
  return last_costs_;
}

}  // namespace cellflow::detail
