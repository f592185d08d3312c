#include "runtime/executor/thread_cache.hpp"

namespace cellflow::detail {

Cost* ThreadCache::find_costs(const std::shared_ptr<const CostTable>& table) {
  // Every iteration of a loop may write a Cost, so a cache line of padding at each end keeps other data away.
  constexpr std::size_t padding = cache_line / sizeof(Cost);
  auto found = tables_.find(table->id);
  if (found == tables_.end()) {
    if (tables_.size() >= prune_at_) {
      std::erase_if(tables_, [](const auto& entry) { return entry.second.table.expired(); });
      prune_at_ = (2 * tables_.size()) + 16;
    }
    found = tables_.emplace(table->id, KnownTable{table, std::vector<Cost>(table->size + (2 * padding))}).first;
  }
  last_table_ = table->id;
  last_costs_ = found->second.costs.data() + padding;
  return last_costs_;
}

}  // namespace cellflow::detail
