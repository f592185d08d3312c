#include "runtime/totals/shared_groups.hpp"

#include <oneapi/tbb/enumerable_thread_specific.h>

#include <cstddef>
#include <utility>

namespace cellflow::detail {

struct SharedGroups::Parts : tbb::enumerable_thread_specific<std::unique_ptr<Groups>> {};

SharedGroups::SharedGroups(const CompiledRows& rows) : rows_(rows), parts_(std::make_unique<Parts>()), merged_(rows) {}

SharedGroups::~SharedGroups() = default;

Groups& SharedGroups::own_part() {
  std::unique_ptr<Groups>& part = parts_->local();
  if (!part) part = std::make_unique<Groups>(rows_);
  return *part;
}

std::unique_ptr<Groups> SharedGroups::take_own_part_if_large() {
  constexpr std::size_t most_bytes_in_part = std::size_t{4} << 20U;
  std::unique_ptr<Groups>& part = parts_->local();
  return part && part->bytes() > most_bytes_in_part ? std::move(part) : nullptr;
}

const Groups& SharedGroups::finish() {
  for (const std::unique_ptr<Groups>& part : *parts_) {
    if (part) merged_.merge(*part);
  }
  parts_->clear();
  return merged_;
}

}  // namespace cellflow::detail
