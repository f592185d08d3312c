#pragma once

#include <cstdint>

namespace cellflow::detail {

// Counts and times can come from users, so a sum of them must not overflow.
inline std::int64_t saturating_sum(std::int64_t first, std::int64_t second) noexcept {
  std::int64_t sum = 0;
  if (!__builtin_add_overflow(first, second, &sum)) return sum;
  return second < 0 ? INT64_MIN : INT64_MAX;
}

}  // namespace cellflow::detail
