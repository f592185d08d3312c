#include "state/cells/hazard.hpp"

#include <algorithm>
#include <atomic>
#include <cstddef>

namespace cellflow::detail {

namespace {
// A scan reads one cache line of every thread, so one scan is made for this many writes.
constexpr std::size_t retired_per_scan = 16;
}  // namespace

HazardDomain::ThreadEntry::~ThreadEntry() {
  for (const Value* value : retired) delete value;
}

void HazardDomain::Guard::prepare_to_retire() {
  std::vector<const Value*>& retired = entry_->retired;
  if (retired.size() == retired.capacity()) retired.reserve(retired.size() + retired_per_scan);
}

void HazardDomain::Guard::retire(const Value* value) noexcept {
  entry_->retired.push_back(value);
  if (entry_->retired.size() >= retired_per_scan) reclaim();
}

void HazardDomain::Guard::reclaim() noexcept {
  std::vector<const Value*>& retired = entry_->retired;
  auto unprotected = retired.begin();
  domain_.entries_.for_each([&](const ThreadEntry& entry) {
    // Sequentially consistent: pairs with the store in protect().
    const Value* hazard = entry.hazard.load(std::memory_order_seq_cst);
    const auto found = std::find(unprotected, retired.end(), hazard);
    if (found != retired.end()) {
      std::iter_swap(found, unprotected);
      ++unprotected;
    }
  });
  std::for_each(unprotected, retired.end(), [](const Value* value) { delete value; });
  retired.erase(unprotected, retired.end());
}

}  // namespace cellflow::detail
