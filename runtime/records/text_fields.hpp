// Numbers, bools and dates as people and spreadsheets write them. What could mean two things is refused: each of these
// throws Error with the cause.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace cellflow::detail {

// How a number such as 1,234 or 1.234 is read, whose one mark could also separate thousands.
enum class DecimalMark : std::uint8_t {
  usually_point,  // the other mark is ambiguous there
  usually_comma,
  point,  // the other mark separates thousands
  comma,
};

// What a double's text says of its column, where the mark was not given.
enum class MarkUse : std::uint8_t {
  nothing = 0,
  assumed = 1,   // its mark could also separate thousands
  contrary = 2,  // its decimal mark is not the usual one
};

MarkUse mark_use(std::string_view text, DecimalMark mark) noexcept;

std::int64_t parse_int(std::string_view text, DecimalMark mark);
double parse_double(std::string_view text, DecimalMark mark);
bool parse_bool(std::string_view text);

// ISO 8601 text. `format` is empty, or for strptime().
std::string parse_date(std::string_view text, const std::string& format);

// Throws Error for a format with a part that would be dropped.
void check_date_format(const std::string& format);

bool is_iso_date(std::string_view text);

// Without spaces, tabs, carriage returns and no-break spaces at its ends.
std::string_view trimmed(std::string_view text) noexcept;

inline char lower_case(char letter) noexcept {
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

// A cell for a message.
std::string shown(std::string_view text);

}  // namespace cellflow::detail
