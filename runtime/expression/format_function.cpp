// The method format() of a string, as CEL's strings extension defines it.
#include <algorithm>
#include <array>
#include <cellflow/error.hpp>
#include <cellflow/value.hpp>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/expression/functions.hpp"
#include "runtime/expression/operators.hpp"
#include "runtime/text/characters.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail::cel {
namespace {

constexpr int most_decimals = 100;

// One "%" of the pattern, with what follows it.
struct Clause {
  char letter;
  int decimals;
};

// Removes a clause, whose "%" is gone already, from the front of `rest`.
Clause take_clause(std::string_view& rest) {
  int decimals = 6;
  if (rest.starts_with('.')) {
    const auto [end, error] = std::from_chars(rest.data() + 1, rest.data() + rest.size(), decimals);
    if (error != std::errc() || decimals < 0 || decimals > most_decimals)
      throw Error("format() needs a precision from 0 to 100 after \"%.\"");
    rest.remove_prefix(static_cast<std::size_t>(end - rest.data()));
  }
  if (rest.empty() || std::string_view("sdfexXob").find(rest[0]) == std::string_view::npos) {
    throw Error("format() has no clause " + in_quotes('%' + std::string(rest.substr(0, next_character(rest, 0)))) +
                "; it has %s, %d, %f, %e, %x, %X, %o, %b and %%, and a precision as in %.2f");
  }
  const char letter = rest[0];
  rest.remove_prefix(1);
  return {letter, decimals};
}

// `style` is what std::to_chars() takes after the number.
template <class Number, class... Style>
std::string digits_of(Number number, Style... style) {
  std::array<char, 512> digits{};
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number, style...).ptr};
}

template <class... Style>
std::string double_text(double number, Style... style) {
  if (std::isnan(number)) return "NaN";
  if (std::isinf(number)) return number > 0 ? "Infinity" : "-Infinity";
  return digits_of(number, style...);
}

std::string integer_text(const Value& number, int base) {
  return is_int(number) ? digits_of(read<std::int64_t>(number), base) : digits_of(read<std::uint64_t>(number), base);
}

void append_as_string(std::string& out, const Value& value);

void append_list_as_string(std::string& out, const List& list) {
  out += '[';
  for (const Value& item : list) {
    if (&item != list.data()) out += ", ";
    append_as_string(out, item);
  }
  out += ']';
}

void append_map_as_string(std::string& out, const Map& map) {
  std::vector<std::string> keys = keys_of(map);
  std::ranges::sort(keys);
  out += '{';
  for (const std::string& key : keys) {
    if (&key != keys.data()) out += ", ";
    out += key + ": ";
    append_as_string(out, map.at(key));
  }
  out += '}';
}

void append_as_string(std::string& out, const Value& value) {
  check_text_size(out.size());
  if (is_string(value)) {
    out += value.as_string();
  } else if (is_double(value)) {
    out += double_text(read<double>(value), std::chars_format::fixed);
  } else if (is_list(value)) {
    append_list_as_string(out, read<List>(value));
  } else if (is_map(value)) {
    append_map_as_string(out, read<Map>(value));
  } else if (is_object(value)) {
    append_as_string(out, value.plain());
  } else {
    out += value.to_json();
  }
}

std::string hexadecimal_text(const Value& value, char letter) {
  std::string text;
  if (is_string(value)) {
    check_text_size(2 * value.as_string().size());
    for (const char byte : value.as_string()) text += digits_of(0x100 + static_cast<unsigned char>(byte), 16).substr(1);
  } else {
    text = integer_text(value, 16);
  }
  if (letter == 'X') std::ranges::transform(text, text.begin(), [](char c) { return c >= 'a' ? c - 'a' + 'A' : c; });
  return text;
}

std::string number_text(Clause clause, const Value& value) {
  const std::string what = std::string("format()'s %") + clause.letter;
  const bool is_integer = value.kind() == Value::Kind::integer;
  switch (clause.letter) {
    case 'd':
      return is_integer ? integer_text(value, 10) : double_text(to_double(value, what), std::chars_format::fixed);
    case 'f': return double_text(to_double(value, what), std::chars_format::fixed, clause.decimals);
    case 'e': return double_text(to_double(value, what), std::chars_format::scientific, clause.decimals);
    case 'o':
      if (!is_integer) needs(what, "an int", value);
      return integer_text(value, 8);
    case 'b':
      if (is_bool(value)) return read<bool>(value) ? "1" : "0";
      if (!is_integer) needs(what, "an int or a bool", value);
      return integer_text(value, 2);
    default:
      if (!is_integer && !is_string(value)) needs(what, "an int or a string", value);
      return hexadecimal_text(value, clause.letter);
  }
}

}  // namespace

Value format_text(const Arguments& args) {
  std::string_view rest = args.text(0);
  const List& values = args.list(1);
  std::string out;
  std::size_t clauses = 0;
  for (std::size_t at = rest.find('%'); at != std::string_view::npos; at = rest.find('%')) {
    out += rest.substr(0, at);
    rest.remove_prefix(at + 1);
    if (rest.starts_with('%')) {
      out += '%';
      rest.remove_prefix(1);
      continue;
    }
    const Clause clause = take_clause(rest);
    ++clauses;
    if (clauses > values.size()) continue;
    if (clause.letter == 's') {
      append_as_string(out, values[clauses - 1]);
    } else {
      out += number_text(clause, values[clauses - 1]);
    }
    check_text_size(out.size());
  }
  if (clauses != values.size()) {
    throw Error("format() needs as many values as the pattern has clauses: " + std::to_string(clauses) + ", not " +
                std::to_string(values.size()));
  }
  out += rest;
  return out;
}

}  // namespace cellflow::detail::cel
