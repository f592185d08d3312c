// Parses dates as people and programs write them. A date is kept as ISO 8601 text. The functions throw an Error that
// gives the cause if a text is invalid or could mean two things.
#pragma once

#include <string>
#include <string_view>

namespace cellflow::detail {

// `format` is one that check_date_format() has passed, or empty to accept the common spellings.
std::string parse_date(std::string_view text, const std::string& format);

// Reads the value of a param that is a date. ISO 8601 stays as it is written. So do an empty text, a year, and a year
// with a month, which compare with dates as one would expect.
std::string date_param(std::string_view text);

bool is_iso_date(std::string_view text);

// Returns true only if parse_date() without a format would return the text unchanged. It knows the usual ISO forms.
bool is_finished_date(std::string_view text) noexcept;

}  // namespace cellflow::detail
