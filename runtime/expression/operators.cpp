#include "runtime/expression/operators.hpp"

#include <algorithm>
#include <array>
#include <cellflow/error.hpp>
#include <cmath>
#include <cstddef>
#include <functional>
#include <optional>
#include <utility>

#include "runtime/expression/time_operators.hpp"
#include "state/encoding/binary.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail::cel {
namespace {

using Int = std::int64_t;

double as_double(const Value& number) noexcept {
  if (is_double(number)) return read<double>(number);
  return is_int(number) ? static_cast<double>(read<Int>(number)) : static_cast<double>(read<std::uint64_t>(number));
}

[[noreturn]] void throw_overflow() { throw Error("integer overflow"); }

std::string hint_for(const Value& value) {
  return is_optional_value(value) ? "; take an optional's value with value() or orValue()" : "";
}

// Applies `on_ints` to two ints, and `on_doubles` if either number is a double. `on_ints` returns true on overflow.
// `verb` and `preposition` form the error message, as in "cannot divide X by Y".
template <class OnInts, class OnDoubles>
Value arithmetic(const Value& left, const Value& right, const char* verb, const char* preposition, OnInts on_ints,
                 OnDoubles on_doubles) {
  if (is_int(left) && is_int(right)) {
    Int result = 0;
    if (on_ints(read<Int>(left), read<Int>(right), &result)) throw_overflow();
    return result;
  }
  if (!is_number(left) || !is_number(right)) throw_bad_operands(verb, left, preposition, right);
  if (!is_double(left) && !is_double(right)) throw_overflow();  // data can hold integers above INT64_MAX
  return on_doubles(as_double(left), as_double(right));
}

bool equal_expression_values(const Value& left, const Value& right) {
  const auto* const first = object_in<OptionalValue>(left);
  const auto* const second = object_in<OptionalValue>(right);
  if (first == nullptr || second == nullptr) return order_of_times(left, right) == std::strong_ordering::equal;
  return first->value && second->value ? equal(*first->value, *second->value) : !first->value && !second->value;
}

// Returns null if the list or the map has nothing at that key.
const Value* find_item(const Value& container, const Value& key) {
  if (is_map(container)) return read<Map>(container).find(to_text(key, "a map's index"));
  if (!is_list(container)) needs("[]", "a list or a map", container);
  const List& list = read<List>(container);
  // A key that is not a number becomes 0.5, so that it fails the next check.
  const double index = is_number(key) ? as_double(key) : 0.5;
  if (index != std::trunc(index)) needs("a list's index", "an int", key);
  return index < 0 || index >= static_cast<double>(list.size()) ? nullptr : &list[static_cast<std::size_t>(index)];
}

// Returns what is inside any optionals, or null if one of them is empty.
const Value* unwrapped(const Value& value) noexcept {
  const auto* const optional = object_in<OptionalValue>(value);
  if (optional == nullptr) return &value;
  return optional->value ? unwrapped(*optional->value) : nullptr;
}

}  // namespace

std::string describe(const Value& value) {
  if (const auto* time = object_in<Timestamp>(value)) return "the timestamp " + text_of(*time);
  if (const auto* span = object_in<TimeSpan>(value)) return "the duration " + text_of(*span);
  if (const auto* optional = object_in<OptionalValue>(value))
    return optional->value ? "an optional with " + describe(*optional->value) : "an empty optional";
  constexpr std::array types{"",          "the bool ", "the int ",   "the double ", "the string ",
                             "the list ", "the map ",  "the object "};
  const std::optional<std::string> start = json_if_longer(value, 60);
  return types.at(static_cast<std::size_t>(value.kind())) + (start ? *start + "..." : value.to_json());
}

void throw_bad_operands(const char* verb, const Value& left, const char* preposition, const Value& right) {
  throw Error(std::string("cannot ") + verb + ' ' + describe(left) + ' ' + preposition + ' ' + describe(right) +
              hint_for(is_optional_value(left) ? left : right));
}

void needs(std::string_view what, std::string_view wanted, const Value& got) {
  throw Error(std::string(what) + " needs " + std::string(wanted) + ", not " + describe(got) + hint_for(got));
}

Int to_int(const Value& value, std::string_view what) {
  if (!is_int(value)) needs(what, "an int", value);
  return read<Int>(value);
}

double to_double(const Value& value, std::string_view what) {
  if (!is_number(value)) needs(what, "a number", value);
  return as_double(value);
}

std::string_view to_text(const Value& value, std::string_view what) {
  if (!is_string(value)) needs(what, "a string", value);
  return value.as_string();
}

const List& to_list(const Value& value, std::string_view what) {
  if (!is_list(value)) needs(what, "a list", value);
  return read<List>(value);
}

const std::optional<Value>& to_optional(const Value& value, std::string_view what) {
  const auto* const optional = object_in<OptionalValue>(value);
  if (optional == nullptr) needs(what, "an optional, such as a.?b", value);
  return optional->value;
}

Timestamp to_timestamp(const Value& value, std::string_view what) {
  const auto* const time = object_in<Timestamp>(value);
  if (time == nullptr) needs(what, "a timestamp, such as timestamp(x) makes", value);
  return *time;
}

void check_text_size(std::size_t bytes) {
  if (bytes > longest_string) throw Error("the string would be longer than 256 MiB");
}

void check_list_size(std::size_t items) {
  if (items > 10'000'000) throw Error("the list would have more than 10,000,000 items");
}

bool equal(const Value& left, const Value& right) {
  if (is_number(left) && is_number(right)) return compare(left, right) == std::partial_ordering::equivalent;
  if (is_string(left) && is_string(right)) return left.as_string() == right.as_string();
  if (is_list(left) && is_list(right)) return std::ranges::equal(read<List>(left), read<List>(right), equal);
  if (is_expression_value(left) || is_expression_value(right)) return equal_expression_values(left, right);
  if (!is_map(left) || !is_map(right)) return left == right;
  const Map& other = read<Map>(right);
  return read<Map>(left).size() == other.size() && std::ranges::all_of(read<Map>(left), [&](const Map::Entry& entry) {
           const Value* value = other.find(entry.first);
           return value != nullptr && equal(entry.second, *value);
         });
}

std::partial_ordering compare(const Value& left, const Value& right) {
  if (is_int(left) && is_int(right)) return read<Int>(left) <=> read<Int>(right);
  if (is_number(left) && is_number(right)) {
    if (is_double(left) || is_double(right)) return as_double(left) <=> as_double(right);
    // At least one integer is above INT64_MAX, and such an integer is greater than every int.
    return std::pair(!is_int(left), read<std::uint64_t>(left)) <=>
           std::pair(!is_int(right), read<std::uint64_t>(right));
  }
  if (is_string(left) && is_string(right)) return left.as_string() <=> right.as_string();
  if (const std::optional<std::strong_ordering> order = order_of_times(left, right)) return *order;
  if (!is_bool(left) || !is_bool(right)) throw_bad_operands("compare", left, "with", right);
  return read<bool>(left) <=> read<bool>(right);
}

bool is_before(const Value& left, const Value& right) {
  const std::partial_ordering order = compare(left, right);
  if (order == std::partial_ordering::unordered) throw Error("NaN has no place in an order");
  return order == std::partial_ordering::less;
}

// A number is hashed as a double, adding 0.0 turns -0.0 into 0.0, and
// the order of a map's keys has no effect.
std::uint64_t hash_of(const Value& value) {
  if (is_number(value)) return digest(Value(to_double(value, {}) + 0.0));
  std::uint64_t hash = 0;
  if (is_list(value)) {
    for (const Value& item : read<List>(value)) hash = combine_digests(hash, hash_of(item));
  } else if (is_map(value)) {
    for (const auto& [key, item] : read<Map>(value))
      hash += combine_digests(digest(std::string_view(key)), hash_of(item));
  } else if (const auto* optional = object_in<OptionalValue>(value)) {
    if (optional->value) hash = hash_of(*optional->value);
  } else {
    hash = digest(value);
  }
  return hash;
}

Value add(const Value& left, const Value& right) {
  if (is_string(left) && is_string(right)) {
    const std::size_t size = left.as_string().size() + right.as_string().size();
    check_text_size(size);
    std::string both;
    both.reserve(size);
    both.append(left.as_string());
    both.append(right.as_string());
    return both;
  }
  if (is_list(left) && is_list(right)) {
    check_list_size(read<List>(left).size() + read<List>(right).size());
    List both;
    both.reserve(read<List>(left).size() + read<List>(right).size());
    for (const Value* part : {&left, &right})
      both.insert(both.end(), read<List>(*part).begin(), read<List>(*part).end());
    return both;
  }
  if (is_object(left)) return add_times(left, right);
  return arithmetic(
      left, right, "add", "and", [](Int a, Int b, Int* out) { return __builtin_add_overflow(a, b, out); }, std::plus());
}

Value subtract(const Value& left, const Value& right) {
  if (is_object(left)) return subtract_times(left, right);
  if (is_string(left) && is_string(right))
    throw Error("cannot subtract " + describe(right) + " from a string; for dates, write timestamp(a) - timestamp(b)");
  return arithmetic(
      left, right, "reduce", "by", [](Int a, Int b, Int* out) { return __builtin_sub_overflow(a, b, out); },
      std::minus());
}

Value multiply(const Value& left, const Value& right) {
  return arithmetic(
      left, right, "multiply", "by", [](Int a, Int b, Int* out) { return __builtin_mul_overflow(a, b, out); },
      std::multiplies());
}

Value divide(const Value& left, const Value& right) {
  const auto on_ints = [](Int a, Int b, Int* out) {
    if (b == 0) throw Error("division by zero");
    if (a == INT64_MIN && b == -1) return true;
    *out = a / b;
    return false;
  };
  return arithmetic(left, right, "divide", "by", on_ints, std::divides());
}

Value modulo(const Value& left, const Value& right) {
  const Int dividend = to_int(left, "%");
  const Int divisor = to_int(right, "%");
  if (divisor == 0) throw Error("modulus by zero");
  if (dividend == INT64_MIN && divisor == -1) throw_overflow();
  return dividend % divisor;
}

Value negate(const Value& value) {
  if (!is_number(value)) needs("-", "a number", value);
  return is_double(value) ? Value(-read<double>(value)) : subtract(0, value);
}

bool contains(const Value& container, const Value& item) {
  if (is_map(container)) return is_string(item) && read<Map>(container).find(item.as_string()) != nullptr;
  if (!is_list(container)) needs("in", "a list or a map", container);
  return std::ranges::any_of(read<List>(container), [&](const Value& other) { return equal(item, other); });
}

const Value& field_of(const Value& map, std::string_view key) {
  if (!is_map(map)) throw Error("cannot read the field " + in_quotes(key) + " of " + describe(map));
  const Value* value = read<Map>(map).find(key);
  if (value != nullptr) return *value;
  const std::string_view shown = utf8_prefix(key, 60);
  constexpr std::size_t most_keys_searched = 1000;
  const bool is_small = read<Map>(map).size() <= most_keys_searched;
  throw Error("no such key: " + Value(shown).to_json() + (is_small ? suggestion(shown, keys_of(read<Map>(map))) : ""));
}

const Value& item_of(const Value& container, const Value& key) {
  if (is_map(container)) return field_of(container, to_text(key, "a map's index"));
  const Value* const item = find_item(container, key);
  if (item != nullptr) return *item;
  throw Error("the index " + key.to_json() + " is outside a list of " + std::to_string(read<List>(container).size()));
}

bool has_field(const Value& map, std::string_view key) {
  const Value* const content = unwrapped(map);
  if (content == nullptr) return false;
  if (!is_map(*content)) needs("has()", "a map", *content);
  return read<Map>(*content).find(key) != nullptr;
}

Value optional_item_of(const Value& container, const Value& key) {
  const Value* const content = unwrapped(container);
  return content == nullptr || content->is_null() ? none() : chained_item_of(*content, key);
}

Value chained_item_of(const Value& optional, const Value& key) {
  const Value* const content = unwrapped(optional);
  if (content == nullptr) return none();
  if (is_string(key) && !is_map(*content)) return field_of(*content, key.as_string());  // This throws.
  const Value* const item = find_item(*content, key);
  return item != nullptr ? some(*item) : none();
}

}  // namespace cellflow::detail::cel
