#include "runtime/expression/time_operators.hpp"

#include <cellflow/error.hpp>

#include "runtime/expression/operators.hpp"

namespace cellflow::detail::cel {
namespace {

using Int = std::int64_t;

Value span_value(bool overflows, Int nanoseconds) {
  if (overflows) throw Error("the duration would be longer than 292 years");
  return Value::of(TimeSpan{nanoseconds});
}

Value moved(Timestamp time, TimeSpan span, Int direction) {
  return timestamp_value(time.seconds + (direction * (span.nanoseconds / nanoseconds_in_second)),
                         time.nanoseconds + (direction * (span.nanoseconds % nanoseconds_in_second)));
}

Value time_between(Timestamp from, Timestamp to) {
  Int seconds = to.seconds - from.seconds;
  Int nanoseconds = to.nanoseconds - from.nanoseconds;
  // With one sign in both parts, the seconds overflow only if the whole does.
  const Int carry = static_cast<Int>(seconds < 0 && nanoseconds > 0) - static_cast<Int>(seconds > 0 && nanoseconds < 0);
  seconds += carry;
  nanoseconds -= carry * nanoseconds_in_second;
  Int whole = 0;
  const bool overflows = __builtin_mul_overflow(seconds, nanoseconds_in_second, &whole) ||
                         __builtin_add_overflow(whole, nanoseconds, &whole);
  return span_value(overflows, whole);
}

// Returns the order of two objects, or nullopt unless both are a T.
template <class T>
std::optional<std::strong_ordering> order_of(const Value& left, const Value& right) noexcept {
  const T* const first = object_in<T>(left);
  const T* const second = object_in<T>(right);
  return first != nullptr && second != nullptr ? std::optional(*first <=> *second) : std::nullopt;
}

}  // namespace

Value timestamp_value(Int seconds, Int nanoseconds) {
  const Int carry = (nanoseconds / nanoseconds_in_second) - (nanoseconds % nanoseconds_in_second < 0 ? 1 : 0);
  if (seconds < Timestamp::first_second - carry || seconds > Timestamp::last_second - carry)
    throw Error("the timestamp would be outside the years 1 to 9999");
  return Value::of(Timestamp{seconds + carry, nanoseconds - (carry * nanoseconds_in_second)});
}

Value add_times(const Value& left, const Value& right) {
  const auto* const left_span = object_in<TimeSpan>(left);
  const auto* const right_span = object_in<TimeSpan>(right);
  if (left_span != nullptr && right_span != nullptr) {
    Int sum = 0;
    const bool overflows = __builtin_add_overflow(left_span->nanoseconds, right_span->nanoseconds, &sum);
    return span_value(overflows, sum);
  }
  const TimeSpan* const span = left_span != nullptr ? left_span : right_span;
  const auto* const time = object_in<Timestamp>(left_span != nullptr ? right : left);
  if (span == nullptr || time == nullptr) throw_bad_operands("add", left, "and", right);
  return moved(*time, *span, 1);
}

Value subtract_times(const Value& left, const Value& right) {
  const auto* const left_time = object_in<Timestamp>(left);
  const auto* const right_time = object_in<Timestamp>(right);
  const auto* const left_span = object_in<TimeSpan>(left);
  const auto* const right_span = object_in<TimeSpan>(right);
  if (left_time != nullptr && right_time != nullptr) return time_between(*right_time, *left_time);
  if (left_time != nullptr && right_span != nullptr) return moved(*left_time, *right_span, -1);
  if (left_span == nullptr || right_span == nullptr) throw_bad_operands("reduce", left, "by", right);
  Int difference = 0;
  const bool overflows = __builtin_sub_overflow(left_span->nanoseconds, right_span->nanoseconds, &difference);
  return span_value(overflows, difference);
}

std::optional<std::strong_ordering> order_of_times(const Value& left, const Value& right) noexcept {
  const std::optional<std::strong_ordering> order = order_of<Timestamp>(left, right);
  return order ? order : order_of<TimeSpan>(left, right);
}

}  // namespace cellflow::detail::cel
