// CEL's operators, applied to Values. The functions in this file report failures by throwing Error.
#pragma once

#include <cellflow/value.hpp>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "state/encoding/expression_values.hpp"

namespace cellflow::detail::cel {

inline bool is_int(const Value& value) noexcept { return ValueAccess::tag(value) == Tag::integer; }
inline bool is_double(const Value& value) noexcept { return ValueAccess::tag(value) == Tag::real; }
inline bool is_number(const Value& value) noexcept {
  return ValueAccess::tag(value) >= Tag::integer && ValueAccess::tag(value) <= Tag::real;
}
inline bool is_bool(const Value& value) noexcept { return ValueAccess::tag(value) == Tag::boolean; }
inline bool is_string(const Value& value) noexcept {
  return ValueAccess::tag(value) == Tag::short_string || ValueAccess::tag(value) == Tag::string;
}
inline bool is_list(const Value& value) noexcept { return ValueAccess::tag(value) == Tag::list; }
inline bool is_map(const Value& value) noexcept { return ValueAccess::tag(value) == Tag::map; }
inline bool is_optional_value(const Value& value) noexcept { return object_in<OptionalValue>(value) != nullptr; }

// Describes a value for an error message, as in `the string "abc"`.
std::string describe(const Value& value);

// Throws an Error that reads "<what> needs <wanted>, not <got>", as in "! needs a bool, not the int 3".
[[noreturn]] void needs(std::string_view what, std::string_view wanted, const Value& got);

// Throws an Error that reads "cannot <verb> <left> <preposition> <right>".
[[noreturn]] void throw_bad_operands(const char* verb, const Value& left, const char* preposition, const Value& right);

// These functions check the value's type. If the type is wrong, the error names `what` as the operation that failed.
inline bool to_bool(const Value& value, std::string_view what) {
  if (!is_bool(value)) needs(what, "a bool", value);
  return read<bool>(value);
}
std::int64_t to_int(const Value& value, std::string_view what);
double to_double(const Value& value, std::string_view what);  // accepts an int too
std::string_view to_text(const Value& value, std::string_view what);
const List& to_list(const Value& value, std::string_view what);
const std::optional<Value>& to_optional(const Value& value, std::string_view what);
Timestamp to_timestamp(const Value& value, std::string_view what);

inline constexpr std::size_t longest_string = std::size_t{256} << 20U;

// These checks throw if the size is over the limit. Call them before building a string or a list of that size.
void check_text_size(std::size_t bytes);
void check_list_size(std::size_t items);

// An int equals the double with the same numeric value. Otherwise, values of different types are unequal.
bool equal(const Value& left, const Value& right);
std::partial_ordering compare(const Value& left, const Value& right);

// As `left < right`, but throws for NaN.
bool is_before(const Value& left, const Value& right);

// Values that are equal() have the same hash.
std::uint64_t hash_of(const Value& value);

Value add(const Value& left, const Value& right);
Value subtract(const Value& left, const Value& right);
Value multiply(const Value& left, const Value& right);
Value divide(const Value& left, const Value& right);
Value modulo(const Value& left, const Value& right);
Value negate(const Value& value);
bool contains(const Value& container, const Value& item);

// Both functions return a reference into the container.
const Value& field_of(const Value& map, std::string_view key);
const Value& item_of(const Value& container, const Value& key);

// has(map.key). The map may be in an optional.
bool has_field(const Value& map, std::string_view key);

// container[?key], which is empty if the container is null or an empty optional, or lacks the key.
Value optional_item_of(const Value& container, const Value& key);

// optional[key], which is the same except that a null in the optional is an error.
Value chained_item_of(const Value& optional, const Value& key);

}  // namespace cellflow::detail::cel
