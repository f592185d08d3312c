// The operators on timestamps and durations. They throw Error for other operands, and for a result that is out of
// range.
#pragma once

#include <cellflow/value.hpp>
#include <compare>
#include <cstdint>
#include <optional>

namespace cellflow::detail::cel {

// `nanoseconds` may be negative, or more than a second.
Value timestamp_value(std::int64_t seconds, std::int64_t nanoseconds);

Value add_times(const Value& left, const Value& right);
Value subtract_times(const Value& left, const Value& right);

// Returns nullopt unless both are timestamps or both are durations.
std::optional<std::strong_ordering> order_of_times(const Value& left, const Value& right) noexcept;

}  // namespace cellflow::detail::cel
