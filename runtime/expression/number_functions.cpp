// CEL's type conversions, and the functions of its math namespace.
#include <algorithm>
#include <array>
#include <cellflow/error.hpp>
#include <cellflow/value.hpp>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <system_error>

#include "runtime/expression/functions.hpp"
#include "runtime/expression/operators.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail::cel {
namespace {

using Style = Builtin::Style;

[[noreturn]] void cannot_convert(const Arguments& args) {
  throw Error(std::string(args.function()) + " cannot convert " + describe(args[0]));
}

template <class Number>
Value parse_number(const Arguments& args) {
  if (!is_string(args[0])) cannot_convert(args);
  std::string_view text = args.text(0);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  Number number = 0;
  const auto [end, error] = number_from_chars(text, number);
  if (error != std::errc() || end != text.data() + text.size()) cannot_convert(args);
  return number;
}

Value convert_to_int(const Arguments& args) {
  if (is_int(args[0])) return args[0];
  if (const auto* time = object_in<Timestamp>(args[0])) return time->seconds;
  if (!is_number(args[0])) return parse_number<std::int64_t>(args);
  if (const double number = args.number(0); std::abs(number) < 0x1p63) return static_cast<std::int64_t>(number);
  throw Error(describe(args[0]) + " is out of the range of an int");
}

Value convert_to_string(const Arguments& args) {
  if (is_string(args[0])) return args[0];
  if (is_expression_value(args[0]) && !is_optional_value(args[0])) return args[0].plain();
  if (!is_number(args[0]) && !is_bool(args[0])) cannot_convert(args);
  std::string text = args[0].to_json();
  std::erase(text, '"');  // to_json() puts quotes around NaN and the infinities
  if (text.ends_with(".0")) text.resize(text.size() - 2);
  return text;
}

Value convert_to_bool(const Arguments& args) {
  // The first half of the words mean true, and the second half false.
  constexpr std::array words{"1", "t", "T", "true", "TRUE", "True", "0", "f", "F", "false", "FALSE", "False"};
  if (is_bool(args[0])) return args[0];
  const auto* found = is_string(args[0]) ? std::ranges::find(words, args.text(0)) : words.end();
  if (found == words.end()) cannot_convert(args);
  return found < words.begin() + (words.size() / 2);
}

Value absolute(const Arguments& args) { return std::signbit(args.number(0)) ? negate(args[0]) : args[0]; }

// Rounds a double with `Round`. An int is returned unchanged.
template <double (*Round)(double)>
Value rounded(const Arguments& args) {
  return args[0].kind() == Value::Kind::integer ? args[0] : Value(Round(args.number(0)));
}

Value sign(const Arguments& args) {
  const double number = args.number(0);
  const int result = static_cast<int>(number > 0) - static_cast<int>(number < 0);
  if (!is_double(args[0])) return result;
  return std::isnan(number) ? number : static_cast<double>(result);
}

template <double (*Function)(double)>
Value of_double(const Arguments& args) {
  return Function(args.number(0));
}

template <class Combine>
Value of_bits(const Arguments& args) {
  return static_cast<std::int64_t>(
      Combine()(static_cast<std::uint64_t>(args.integer(0)), static_cast<std::uint64_t>(args.integer(1))));
}

// Zeros are shifted in from either side, even for a negative number.
template <bool Left>
Value shifted(const Arguments& args) {
  const auto bits = static_cast<std::uint64_t>(args.integer(0));
  if (args.integer(1) < 0) needs(args.function(), "a shift of at least 0", args[1]);
  const auto places = static_cast<std::uint64_t>(args.integer(1));
  if (places >= 64) return 0;
  return static_cast<std::int64_t>(Left ? bits << places : bits >> places);
}

// Each row gives: name, style, minimum and maximum number of arguments, implementation, and shape of the result.
constexpr std::array number_builtins{
    Builtin{"int", Style::function, 1, 1, convert_to_int, Shape::integer},
    Builtin{
        "double", Style::function, 1, 1,
        [](const Arguments& args) { return is_number(args[0]) ? Value(args.number(0)) : parse_number<double>(args); },
        Shape::real},
    Builtin{"string", Style::function, 1, 1, convert_to_string},
    Builtin{"@key", Style::function, 1, 1, [](const Arguments& args) { return table_key(args[0]); }},
    Builtin{"bool", Style::function, 1, 1, convert_to_bool},
    Builtin{"dyn", Style::function, 1, 1, [](const Arguments& args) { return args[0]; }, Shape::unknown},
    Builtin{"math.abs", Style::function, 1, 1, absolute, Shape::unknown},
    Builtin{"math.floor", Style::function, 1, 1, rounded<::floor>, Shape::unknown},
    Builtin{"math.ceil", Style::function, 1, 1, rounded<::ceil>, Shape::unknown},
    Builtin{"math.round", Style::function, 1, 1, rounded<::round>, Shape::unknown},
    Builtin{"math.trunc", Style::function, 1, 1, rounded<::trunc>, Shape::unknown},
    Builtin{"math.sign", Style::function, 1, 1, sign, Shape::unknown},
    Builtin{"math.sqrt", Style::function, 1, 1, of_double<::sqrt>, Shape::real},
    Builtin{"math.log", Style::function, 1, 1, of_double<::log>, Shape::real},
    Builtin{"math.exp", Style::function, 1, 1, of_double<::exp>, Shape::real},
    Builtin{"math.pow", Style::function, 2, 2,
            [](const Arguments& args) { return Value(std::pow(args.number(0), args.number(1))); }, Shape::real},
    Builtin{"math.isNaN", Style::function, 1, 1,
            [](const Arguments& args) { return Value(std::isnan(args.number(0))); }},
    Builtin{"math.isInf", Style::function, 1, 1,
            [](const Arguments& args) { return Value(std::isinf(args.number(0))); }},
    Builtin{"math.isFinite", Style::function, 1, 1,
            [](const Arguments& args) { return Value(std::isfinite(args.number(0))); }},
    Builtin{"math.bitAnd", Style::function, 2, 2, of_bits<std::bit_and<>>, Shape::integer},
    Builtin{"math.bitOr", Style::function, 2, 2, of_bits<std::bit_or<>>, Shape::integer},
    Builtin{"math.bitXor", Style::function, 2, 2, of_bits<std::bit_xor<>>, Shape::integer},
    Builtin{"math.bitNot", Style::function, 1, 1, [](const Arguments& args) { return Value(-1 - args.integer(0)); },
            Shape::integer},
    Builtin{"math.bitShiftLeft", Style::function, 2, 2, shifted<true>, Shape::integer},
    Builtin{"math.bitShiftRight", Style::function, 2, 2, shifted<false>, Shape::integer},
};

}  // namespace

Value table_key(const Value& key) {
  if (is_string(key)) return key;
  if (key.is_null()) return "";
  if (key.kind() == Value::Kind::integer) return key.to_json();
  const bool is_whole =
      is_double(key) && std::abs(read<double>(key)) < 0x1p53 && std::trunc(read<double>(key)) == read<double>(key);
  if (!is_whole) needs("a table's key", "a string or an int", key);
  return std::to_string(static_cast<std::int64_t>(read<double>(key)));
}

std::span<const Builtin> number_functions() noexcept { return number_builtins; }

}  // namespace cellflow::detail::cel
