// Lossless conversions between values, and the messages for those that are refused.
#include <cxxabi.h>

#include <array>
#include <cellflow/error.hpp>
#include <cellflow/value.hpp>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <typeinfo>

#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

constexpr double two_to_the_63 = 0x1p63;
constexpr double two_to_the_64 = 0x1p64;

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  std::size_t at = text.find(from);
  while (at != std::string::npos) {
    text.replace(at, from.size(), to);
    at = text.find(from, at + to.size());
  }
}

// Removes every template argument that starts with `start`.
void erase_arguments(std::string& text, std::string_view start) {
  std::size_t at = text.find(start);
  while (at != std::string::npos) {
    std::size_t end = at + start.size();
    for (int depth = 1; depth > 0 && end < text.size(); ++end) {
      if (text[end] == '<') ++depth;
      if (text[end] == '>') --depth;
    }
    text.erase(at, end - at);
    at = text.find(start, at);
  }
}

std::string description(const Value& value) {
  constexpr std::array names{"", "the bool ", "the integer ", "the double ", "the string ", "the list ", "the map "};
  if (value.kind() == Value::Kind::object) return type_name(*ValueAccess::box(value)->type()->info);
  return names.at(static_cast<std::size_t>(value.kind())) + short_json(value);
}

}  // namespace

std::string type_name(const std::type_info& info) {
  const std::unique_ptr<char, void (*)(void*)> readable(abi::__cxa_demangle(info.name(), nullptr, nullptr, nullptr),
                                                        std::free);
  std::string name = readable ? readable.get() : info.name();
  for (const char* noise : {", std::allocator<", ", std::char_traits<", ", std::less<", ", std::default_delete<"}) {
    erase_arguments(name, noise);
  }
  replace_all(name, " >", ">");
  replace_all(name, "__cxx11::", "");
  replace_all(name, "(anonymous namespace)::", "");
  replace_all(name, "std::basic_string<char>", "std::string");
  replace_all(name, "std::vector<cellflow::Value>", "cellflow::List");
  return name;
}

void throw_mismatch(const std::type_info& expected, const Value& got) {
  throw TypeError("expected " + type_name(expected) + ", got " + description(got));
}

Value exact_integer(const Value& value, std::int64_t lowest, std::uint64_t highest, const std::type_info& expected) {
  Value integer = value;
  if (value.kind() == Value::Kind::real) {
    const auto real = read<double>(value);
    if (std::trunc(real) == real && real >= -two_to_the_63 && real < two_to_the_64) {
      integer = real < 0 ? Value(static_cast<std::int64_t>(real)) : Value(static_cast<std::uint64_t>(real));
    }
  }
  if (integer.kind() != Value::Kind::integer) throw_mismatch(expected, value);
  const bool negative = ValueAccess::tag(integer) == Tag::integer && read<std::int64_t>(integer) < 0;
  const bool out_of_range = negative ? read<std::int64_t>(integer) < lowest : read<std::uint64_t>(integer) > highest;
  if (out_of_range) throw_mismatch(expected, value);
  return integer;
}

double exact_real(const Value& value, bool single_precision, const std::type_info& expected) {
  double real = 0;
  bool exact = false;
  if (ValueAccess::tag(value) == Tag::real) {
    real = read<double>(value);
    exact = true;
  } else if (ValueAccess::tag(value) == Tag::integer) {
    real = static_cast<double>(read<std::int64_t>(value));
    exact = real < two_to_the_63 && static_cast<std::int64_t>(real) == read<std::int64_t>(value);
  } else if (ValueAccess::tag(value) == Tag::big_unsigned) {
    real = static_cast<double>(read<std::uint64_t>(value));
    exact = real < two_to_the_64 && static_cast<std::uint64_t>(real) == read<std::uint64_t>(value);
  }
  if (exact && single_precision && std::isfinite(real)) {
    exact = std::abs(real) <= std::numeric_limits<float>::max() && static_cast<float>(real) == real;
  }
  if (!exact) throw_mismatch(expected, value);
  return real;
}

Value decodable_form(const Value& value, const std::type_info& expected) {
  if (value.kind() != Value::Kind::object) return value;
  const Box& box = *ValueAccess::box(value);
  const bool can_convert = box.type()->structural || *box.type()->info == expected;
  if (!can_convert || box.type()->encode == nullptr) throw_mismatch(expected, value);
  return box.type()->encode(box.object());
}

const List& list_of_size(const Value& value, std::size_t size) {
  const List& list = value.as_list();
  if (list.size() != size) {
    throw TypeError("expected a list of " + std::to_string(size) + " items, got " + description(value));
  }
  return list;
}

}  // namespace cellflow::detail
