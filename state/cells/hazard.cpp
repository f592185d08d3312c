#include "state/cells/hazard.hpp"

#include <algorithm>

namespace cellflow::detail {

namespace {
// A scan reads one cache line of every thread, so it is shared between this many writes.
constexpr std::size_t retired_per_scan = 16;
}  // namespace

HazardDomain::Record::~Record() {
  for (const Value* value : retired) delete value;
}

void HazardDomain::Guard::prepare_to_retire() {
  std::vector<const Value*>& retired = record_->retired;
  if (retired.size() == retired.capacity()) retired.reserve(retired.size() + retired_per_scan);
}

void HazardDomain::Guard::retire(const Value* value) noexcept {
  record_->retired.push_back(value);
  if (record_->retired.size() >= retired_per_scan) reclaim();
}

void HazardDomain::Guard::reclaim() noexcept {
  std::vector<const Value*>& retired = record_->retired;
  auto unprotected = retired.begin();
  domain_.records_.for_each([&](const Record& record) {
    const Value* hazard = record.hazard.load(std::memory_order_seq_cst);  // See protect().
    const auto found = std::find(unprotected, retired.end(), hazard);
    if (found != retired.end()) std::iter_swap(found, unprotected++);
  });
  std::for_each(unprotected, retired.end(), [](const Value* value) { delete value; });
  retired.erase(unprotected, retired.end());
}

}  // namespace cellflow::detail
