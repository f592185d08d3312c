#include "runtime/text/text_fields.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <cellflow/error.hpp>
#include <cellflow/value.hpp>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <optional>
#include <system_error>

#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

// Returns nullopt unless std::from_chars() accepts the whole text.
template <class Number>
std::optional<Number> parse_exactly(std::string_view text) noexcept {
  Number number = 0;
  const auto [end, error] = number_from_chars(text, number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

// Reads a number of up to 15 digits with no exponent. The digits and the power of ten are then both exact as doubles,
// so one division gives the nearest double.
std::optional<double> parse_short_decimal(std::string_view text) noexcept {
  static constexpr std::array powers{1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14};
  const bool is_negative = text.starts_with('-');
  if (is_negative) text.remove_prefix(1);
  if (text.empty() || text.size() > powers.size() || text == ".") return std::nullopt;
  std::int64_t digits = 0;
  std::size_t point = text.size();
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] >= '0' && text[at] <= '9') {
      digits = (digits * 10) + (text[at] - '0');
    } else if (text[at] == '.' && point == text.size()) {
      point = at;
    } else {
      return std::nullopt;
    }
  }
  const double number = static_cast<double>(digits) / powers[point == text.size() ? 0 : text.size() - point - 1];
  return is_negative ? -number : number;
}

// Returns whether the text is like 1,234 or 1.234: one to three digits, one mark, and exactly three more digits.
bool could_be_thousands(std::string_view digits) noexcept {
  const std::size_t mark = digits.find_first_not_of("0123456789");
  return mark >= 1 && mark <= 3 && digits[0] != '0' && digits.size() == mark + 4 &&
         (digits[mark] == ',' || digits[mark] == '.') &&
         digits.find_first_not_of("0123456789", mark + 1) == std::string_view::npos;
}

// Returns the character that is the decimal mark in this number. Throws Error if that is ambiguous.
char decimal_mark_of(std::string_view digits, DecimalMark mark, bool is_integer) {
  if (mark == DecimalMark::point) return '.';
  if (mark == DecimalMark::comma) return ',';
  const char usual = mark == DecimalMark::usually_point ? '.' : ',';
  const std::size_t last = digits.find_last_of(".,");
  if (last == std::string_view::npos) return usual;
  if (could_be_thousands(digits) && (is_integer || digits[last] != usual)) {
    throw Error(shown(digits) + " is ambiguous, since " + in_quotes(digits.substr(last, 1)) +
                " could separate thousands or decimals; say which with --decimal point or --decimal comma");
  }
  // The last mark is the decimal mark, unless it occurs more than once and so must separate thousands.
  const bool repeated = digits.find(digits[last]) != last;
  return (digits[last] == '.') != repeated ? '.' : ',';
}

// Rewrites a number for std::from_chars(), with a decimal point and without thousands separators. Returns an empty
// string if the sign or the grouping of digits is malformed.
std::string plain_number(std::string_view text, DecimalMark mark, bool is_integer) {
  constexpr std::string_view minus_sign = "\u2212";
  const bool negative = text.starts_with('-') || text.starts_with(minus_sign);
  if (negative || text.starts_with('+')) text.remove_prefix(text.starts_with(minus_sign) ? minus_sign.size() : 1);
  if (text.empty() || text[0] == '-') return "";
  const char decimal = decimal_mark_of(text, mark, is_integer);
  std::string number(text.substr(0, text.find(decimal)));
  if (number.find_first_not_of("0123456789eE+-") != std::string::npos) {
    static const RE2 grouped(R"([1-9]\d{0,2}((\.\d{3})+|(,\d{3})+|('\d{3})+|([ \x{A0}\x{202F}]\d{3})+))");
    if (!RE2::FullMatch(number, grouped)) return "";
    std::erase_if(number, [](char c) { return c < '0' || c > '9'; });
  }
  if (const std::size_t at = text.find(decimal); at != std::string_view::npos)
    number.append(".").append(text.substr(at + 1));
  return negative ? '-' + number : number;
}

}  // namespace

std::string shown(std::string_view text) {
  return Value(utf8_prefix(text, 60)).to_json() + (text.size() > 60 ? "..." : "");
}

std::string in_lower_case(std::string text) {
  std::ranges::transform(text, text.begin(), lower_case);
  return text;
}

std::string_view trimmed(std::string_view text) noexcept {
  constexpr std::string_view no_break = "\u00A0";
  const auto is_space = [](char c) { return c == ' ' || c == '\t' || c == '\r'; };
  while (!text.empty() && (is_space(text.front()) || text.starts_with(no_break)))
    text.remove_prefix(is_space(text.front()) ? 1 : 2);
  while (!text.empty() && (is_space(text.back()) || text.ends_with(no_break)))
    text.remove_suffix(is_space(text.back()) ? 1 : 2);
  return text;
}

MarkUse mark_use(std::string_view text, DecimalMark mark) noexcept {
  if (mark == DecimalMark::point || mark == DecimalMark::comma) return MarkUse::nothing;
  std::size_t points = 0;
  std::size_t commas = 0;
  char last = '\0';
  for (const char c : text) {
    points += c == '.' ? 1 : 0;
    commas += c == ',' ? 1 : 0;
    last = c == '.' || c == ',' ? c : last;
  }
  if (last == '\0') return MarkUse::nothing;
  const bool usual = (last == '.') == (mark == DecimalMark::usually_point);
  const bool occurs_once = (last == '.' ? points : commas) == 1;
  // The other mark is the decimal mark if it occurs once, or if the usual mark is repeated to separate thousands.
  if (usual != occurs_once) return MarkUse::contrary;
  text = trimmed(text);
  if (text.size() < 4 || text[text.size() - 4] != last) return MarkUse::nothing;
  text.remove_prefix(std::min(text.size(), text.find_first_of("0123456789")));
  return could_be_thousands(text) ? MarkUse::assumed : MarkUse::nothing;
}

[[gnu::flatten]] std::optional<std::int64_t> parse_plain_int(std::string_view text) noexcept {
  return parse_exactly<std::int64_t>(text);
}

std::optional<double> parse_plain_double(std::string_view text, DecimalMark mark) noexcept {
  if (mark != DecimalMark::usually_point && mark != DecimalMark::point) return std::nullopt;
  if (const std::optional<double> number = parse_short_decimal(text)) return number;
  const std::optional<double> number = parse_exactly<double>(text);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

std::int64_t parse_int(std::string_view text, DecimalMark mark) {
  if (const auto number = parse_plain_int(text)) return *number;
  std::string plain = plain_number(trimmed(text), mark, true);
  // Drop a fraction that is all zeros, as in 12.00.
  if (const std::size_t last = plain.find_last_not_of('0'); last != std::string::npos && last == plain.find('.'))
    plain.resize(last);
  if (const auto number = parse_exactly<std::int64_t>(plain)) return *number;
  throw Error("expected an int, not " + shown(text));
}

double parse_double(std::string_view text, DecimalMark mark) {
  std::optional<double> number = mark == DecimalMark::usually_point ? parse_exactly<double>(text) : std::nullopt;
  if (!number) number = parse_exactly<double>(plain_number(trimmed(text), mark, false));
  if (number && std::isfinite(*number)) return *number;
  throw Error("expected a double, not " + shown(text));
}

bool often_means_null(std::string_view text) noexcept {
  constexpr std::array<std::string_view, 15> words{"na",   "n/a", "#n/a", "n.a.", "<na>", "\\n", "null", "#null!",
                                                   "none", "nil", "nan",  "nat",  "-",    ".",   "?"};
  return std::ranges::any_of(
      words, [&](std::string_view word) { return std::ranges::equal(trimmed(text), word, {}, lower_case); });
}

bool parse_bool(std::string_view text) {
  // The first half of the words mean true, and the second half false.
  constexpr std::array<std::string_view, 10> words{"true", "yes", "1", "t", "y", "false", "no", "0", "f", "n"};
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (std::ranges::equal(trimmed(text), words[i], {}, lower_case)) return i < words.size() / 2;
  }
  throw Error("expected true, false, yes, no, 1 or 0, not " + shown(text));
}

}  // namespace cellflow::detail
