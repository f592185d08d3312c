// Parses numbers and bools as people and spreadsheets write them. The parse functions throw an Error that gives
// the cause if a text is invalid or could mean two things.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace cellflow::detail {

// Says how to read a number such as 1,234 or 1.234, whose only mark could separate either decimals or thousands.
enum class DecimalMark : std::uint8_t {
  usually_point,  // the default is a decimal point, and 1,234 is refused as ambiguous
  usually_comma,  // the default is a decimal comma, and 1.234 is refused as ambiguous
  point,          // the user chose a decimal point, so a comma separates thousands
  comma,          // the user chose a decimal comma, so a point separates thousands
};

// What the text of a double reveals about its column's decimal mark, if the user did not choose one. A column that has
// both `assumed` and `contrary` numbers gets a warning.
enum class MarkUse : std::uint8_t {
  nothing = 0,
  assumed = 1,   // the mark was read as the decimal mark, but could also separate thousands
  contrary = 2,  // the number's decimal mark is not the usual one
};

MarkUse mark_use(std::string_view text, DecimalMark mark) noexcept;

std::int64_t parse_int(std::string_view text, DecimalMark mark);
double parse_double(std::string_view text, DecimalMark mark);
bool parse_bool(std::string_view text);

// These two take only the way in which programs write numbers, and return nullopt for any other text. Where they return
// a number, the two above return the same one.
std::optional<std::int64_t> parse_plain_int(std::string_view text) noexcept;
std::optional<double> parse_plain_double(std::string_view text, DecimalMark mark) noexcept;

// Whether some well-known program writes this text where there is no value, as R writes NA.
bool often_means_null(std::string_view text) noexcept;

// Removes spaces, tabs, carriage returns and no-break spaces from both ends.
std::string_view trimmed(std::string_view text) noexcept;

inline char lower_case(char c) noexcept { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

// Changes only the letters of ASCII.
std::string in_lower_case(std::string text);

// Quotes a field's text for an error message, and shortens it if it is long.
std::string shown(std::string_view text);

}  // namespace cellflow::detail
