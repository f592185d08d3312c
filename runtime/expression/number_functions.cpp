// Conversions, and the math namespace.
#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "runtime/expression/functions.hpp"
#include "runtime/expression/operators.hpp"

namespace cellflow::detail::cel {
namespace {

using Style = Builtin::Style;

[[noreturn]] void cannot_convert(const Arguments& given) {
  throw Error(std::string(given.function()) + " cannot convert " + describe(given[0]));
}

template <class Number>
Value parse_number(const Arguments& given) {
  if (!is_string(given[0])) cannot_convert(given);
  std::string_view text = given.text(0);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  Number number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) cannot_convert(given);
  return number;
}

Value convert_to_int(const Arguments& given) {
  if (is_int(given[0])) return given[0];
  if (!is_number(given[0])) return parse_number<std::int64_t>(given);
  if (const double number = given.number(0); std::abs(number) < 0x1p63) return static_cast<std::int64_t>(number);
  throw Error(describe(given[0]) + " is out of the range of an int");
}

Value convert_to_string(const Arguments& given) {
  if (is_string(given[0])) return given[0];
  if (!is_number(given[0]) && !is_bool(given[0])) cannot_convert(given);
  std::string text = given[0].to_json();
  std::erase(text, '"');  // around NaN and the infinities
  if (text.ends_with(".0")) text.resize(text.size() - 2);
  return text;
}

Value convert_to_bool(const Arguments& given) {
  constexpr std::array words{"1", "t", "T", "true", "TRUE", "True", "0", "f", "F", "false", "FALSE", "False"};
  if (is_bool(given[0])) return given[0];
  const auto* found = is_string(given[0]) ? std::ranges::find(words, given.text(0)) : words.end();
  if (found == words.end()) cannot_convert(given);
  return found < words.begin() + (words.size() / 2);
}

Value absolute(const Arguments& given) { return std::signbit(given.number(0)) ? negate(given[0]) : given[0]; }

// An int is whole already.
template <double (*Round)(double)>
Value rounded(const Arguments& given) {
  return given[0].kind() == Value::Kind::integer ? given[0] : Value(Round(given.number(0)));
}

constexpr std::array number_builtins{
    Builtin{"int", Style::function, 1, 1, convert_to_int, Shape::integer},
    Builtin{"double", Style::function, 1, 1,
            [](const Arguments& a) { return is_number(a[0]) ? Value(a.number(0)) : parse_number<double>(a); },
            Shape::real},
    Builtin{"string", Style::function, 1, 1, convert_to_string},
    Builtin{"bool", Style::function, 1, 1, convert_to_bool},
    Builtin{"dyn", Style::function, 1, 1, [](const Arguments& a) { return a[0]; }, Shape::unknown},
    Builtin{"math.abs", Style::function, 1, 1, absolute, Shape::unknown},
    Builtin{"math.floor", Style::function, 1, 1, rounded<::floor>, Shape::unknown},
    Builtin{"math.ceil", Style::function, 1, 1, rounded<::ceil>, Shape::unknown},
    Builtin{"math.round", Style::function, 1, 1, rounded<::round>, Shape::unknown},
    Builtin{"math.trunc", Style::function, 1, 1, rounded<::trunc>, Shape::unknown},
    Builtin{"math.sqrt", Style::function, 1, 1, [](const Arguments& a) { return Value(std::sqrt(a.number(0))); },
            Shape::real},
};

}  // namespace

std::span<const Builtin> number_functions() noexcept { return number_builtins; }

}  // namespace cellflow::detail::cel
