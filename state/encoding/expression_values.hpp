// The values of expressions that JSON lacks. A Value holds each as an object. Checkpoints keep them as they are, and
// everywhere else they are written as their Codecs say.
#pragma once

#include <cellflow/codec.hpp>
#include <cellflow/value.hpp>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>

namespace cellflow::detail {

inline constexpr std::int64_t nanoseconds_in_second = 1'000'000'000;

// A moment in the years 1 to 9999.
struct Timestamp {
  static constexpr std::int64_t first_second = -62'135'596'800;
  static constexpr std::int64_t last_second = 253'402'300'799;

  auto operator<=>(const Timestamp&) const = default;

  std::int64_t seconds = 0;      // since the start of 1970 in UTC
  std::int64_t nanoseconds = 0;  // after that second: never negative, and less than a second
};

// CEL's duration.
struct TimeSpan {
  auto operator<=>(const TimeSpan&) const = default;

  std::int64_t nanoseconds = 0;
};

struct OptionalValue {
  std::optional<Value> value;
};

// Returns RFC 3339 text in UTC, such as 2009-02-13T23:31:30.5Z.
std::string text_of(Timestamp time);

// Returns the seconds and their unit, such as 90.5s.
std::string text_of(TimeSpan span);

}  // namespace cellflow::detail

template <>
struct cellflow::Codec<cellflow::detail::Timestamp> {
  static Value encode(const detail::Timestamp& time) { return detail::text_of(time); }
};

template <>
struct cellflow::Codec<cellflow::detail::TimeSpan> {
  static Value encode(const detail::TimeSpan& span) { return detail::text_of(span); }
};

template <>
struct cellflow::Codec<cellflow::detail::OptionalValue> {
  static Value encode(const detail::OptionalValue& optional) { return optional.value.value_or(Value()); }
};

namespace cellflow::detail {

inline bool is_object(const Value& value) noexcept { return ValueAccess::tag(value) == Tag::object; }

// As Value::get_if(), but quick for plain data.
template <class T>
const T* object_in(const Value& value) noexcept {
  return is_object(value) ? value.get_if<T>() : nullptr;
}

inline bool is_expression_value(const Value& value) noexcept {
  return object_in<Timestamp>(value) != nullptr || object_in<TimeSpan>(value) != nullptr ||
         object_in<OptionalValue>(value) != nullptr;
}

inline Value some(Value value) { return Value::of(OptionalValue{std::move(value)}); }
inline Value none() { return Value::of(OptionalValue{}); }

// As Value::plain(), but a value that holds no object is not copied.
Value without_objects(const Value& value);

}  // namespace cellflow::detail
