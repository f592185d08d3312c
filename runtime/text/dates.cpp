#include "runtime/text/dates.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <cellflow/error.hpp>
#include <chrono>
#include <clocale>
#include <cstddef>
#include <cstdlib>
#include <ctime>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "runtime/text/date_format.hpp"
#include "runtime/text/text_fields.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

struct Day {
  int year = 0;
  unsigned month = 0;
  unsigned day = 0;

  bool exists() const noexcept {
    return year >= 0 && year <= 9999 && month <= 12 && day <= 31 &&
           (std::chrono::year(year) / std::chrono::month(month) / std::chrono::day(day)).ok();
  }
};

Day day_of(const std::tm& time) noexcept {
  return {.year = time.tm_year + 1900,
          .month = static_cast<unsigned>(time.tm_mon + 1),
          .day = static_cast<unsigned>(time.tm_mday)};
}

// Returns whether the text starts with `pattern`, in which a 0 stands for any digit.
bool starts_like(std::string_view text, std::string_view pattern) noexcept {
  if (text.size() < pattern.size()) return false;
  bool fits = true;
#pragma GCC unroll 10
  for (std::size_t i = 0; i < pattern.size(); ++i)
    fits &= pattern[i] == '0' ? static_cast<unsigned char>(text[i] - '0') <= 9 : text[i] == pattern[i];
  return fits;
}

unsigned number_at(std::string_view text, std::size_t start, std::size_t digits) noexcept {
  unsigned number = 0;
#pragma GCC unroll 4
  for (std::size_t i = 0; i < digits; ++i) number = (number * 10) + static_cast<unsigned>(text[start + i] - '0');
  return number;
}

std::string padded(long number, std::size_t width = 2) {
  const std::string digits = std::to_string(number);
  return std::string(width - std::min(width, digits.size()), '0') + digits;
}

std::string iso_date(const Day& date, std::string_view text) {
  if (!date.exists()) throw Error(shown(text) + " is not a day of the calendar");
  return padded(date.year, 4) + '-' + padded(date.month) + '-' + padded(date.day);
}

std::string iso_time(int hour, int minute, int second) {
  return 'T' + padded(hour) + ':' + padded(minute) + ':' + padded(second);
}

// Returns the number, from 1 to 12, of the month whose English name starts with `name`, or 0 if there is none.
unsigned month_named(std::string_view name) noexcept {
  constexpr std::array<std::string_view, 12> months{"january",   "february", "march",    "april",
                                                    "may",       "june",     "july",     "august",
                                                    "september", "october",  "november", "december"};
  for (unsigned i = 0; i < months.size(); ++i) {
    if (std::ranges::equal(name, months[i].substr(0, name.size()), {}, lower_case)) return i + 1;
  }
  return 0;
}

// Parses the date at the front of `rest` and removes it from there. `text` is the whole field, for error messages.
std::optional<Day> take_day(re2::StringPiece& rest, std::string_view text) {
  static const RE2 year_first(R"((\d{4})[-/.](\d\d?)[-/.](\d\d?))");
  static const RE2 dotted(R"((\d\d?)\. ?(\d\d?)\. ?(\d{4}))");
  static const RE2 day_and_name(R"((\d\d?)(?:st|nd|rd|th|\.)?[- ]+([A-Za-z]{3,9})\.?,?[- ]+(\d{4}))");
  static const RE2 name_and_day(R"(([A-Za-z]{3,9})\.? +(\d\d?)(?:st|nd|rd|th)?(?:, *| +)(\d{4}))");
  static const RE2 day_or_month_first(R"((\d\d?)[-/](\d\d?)[-/](\d{4}))");
  Day date;
  std::string name;
  if (RE2::Consume(&rest, year_first, &date.year, &date.month, &date.day) ||
      RE2::Consume(&rest, dotted, &date.day, &date.month, &date.year))
    return date;
  if (RE2::Consume(&rest, day_and_name, &date.day, &name, &date.year) ||
      RE2::Consume(&rest, name_and_day, &name, &date.day, &date.year)) {
    date.month = month_named(name);
    return date.month != 0 ? std::optional(date) : std::nullopt;
  }
  if (!RE2::Consume(&rest, day_or_month_first, &date.day, &date.month, &date.year)) return std::nullopt;
  if (date.day != date.month && date.day <= 12 && date.month <= 12) {
    throw Error(
        shown(text) +
        R"( is ambiguous, since the day or the month could come first; give the input a format, such as "%d/%m/%Y" or "%m/%d/%Y")");
  }
  if (date.month > 12) std::swap(date.day, date.month);
  return date;
}

// Converts the text after a date to an ISO 8601 time, or returns nullopt if that text is not a time. Spreadsheets write
// midnight after a plain date, so midnight without a time zone gives an empty string. Any other time is kept.
std::optional<std::string> time_of_day(re2::StringPiece rest) {
  static const RE2 time(
      R"([T ](\d\d?):([0-5]\d)(?::([0-5]\d|60)(\.\d+)?)? ?(Z|UTC|GMT|[-+](?:[01]\d|2[0-3])(?::?[0-5]\d)?)?)");
  if (rest.empty()) return "";
  int hour = 0;
  int minute = 0;
  std::string second;
  std::string fraction;
  std::string zone;
  if (!RE2::FullMatch(rest, time, &hour, &minute, &second, &fraction, &zone) || hour > 23) return std::nullopt;
  if (zone == "UTC" || zone == "GMT") zone = "Z";
  if (zone.size() == 3) zone += ":00";
  const std::string text = iso_time(hour, minute, second.empty() ? 0 : std::stoi(second)) + fraction + zone;
  return text.find_first_not_of("T0:.") == std::string::npos ? "" : text;
}

// Returns how many bytes of the text the format has read into `time`, or nullopt if the text does not start that way.
std::optional<std::size_t> read_time(const std::string& text, const std::string& format, std::tm& time) noexcept {
  static const locale_t plain_locale = newlocale(LC_ALL_MASK, "C", nullptr);
  const char* const end = strptime_l(text.c_str(), format.c_str(), &time, plain_locale);
  return end != nullptr ? std::optional(static_cast<std::size_t>(end - text.c_str())) : std::nullopt;
}

// strptime() has no %f, so this takes that directive out of the format, and its digits out of the text. Returns them
// with a point in front, or an empty string if there are none. A text without them then does not fit the format.
std::string take_fraction(std::string& text, std::string& format) {
  if (format.find('f') == std::string::npos) return "";
  for (const DateDirective& directive : directives_of(format)) {
    if (directive.letter != 'f') continue;
    const auto place = static_cast<std::size_t>(directive.text.begin() - format.data());
    std::tm ignored{};
    const std::size_t start = read_time(text, format.substr(0, place), ignored).value_or(text.size());
    const std::string digits = text.substr(start, text.find_first_not_of("0123456789", start) - start);
    if (digits.empty()) return "";
    text.erase(start, digits.size());
    format.erase(place, directive.text.size());
    return '.' + digits;
  }
  return "";
}

std::string parse_with_format(std::string_view text, const std::string& format) {
  constexpr int unset = -100'000;
  constexpr long no_zone = 1;  // No offset has seconds.
  std::tm time{};
  time.tm_mday = 1;
  time.tm_year = unset;
  time.tm_hour = unset;
  time.tm_gmtoff = no_zone;
  std::string field(trimmed(text));
  std::string plain_format = format;
  const std::string fraction = take_fraction(field, plain_format);
  const bool is_read = read_time(field, plain_format, time) == field.size();
  const bool has_zone = time.tm_gmtoff != no_zone;
  const long zone_minutes = has_zone ? std::abs(time.tm_gmtoff) / 60 : 0;
  if (!is_read || time.tm_year == unset || time.tm_sec > 60 || zone_minutes >= 24L * 60)
    throw Error(shown(text) + " does not fit the format " + in_quotes(format));
  if (time.tm_year + 1900 < 1000)
    throw Error(shown(text) + " has a short year, which %Y would take for an ancient one; %y reads two digits");
  std::string date = iso_date(day_of(time), text);
  if (time.tm_hour != unset) date += iso_time(time.tm_hour, time.tm_min, time.tm_sec) + fraction;
  if (!has_zone) return date;
  return date + (time.tm_gmtoff < 0 ? '-' : '+') + padded(zone_minutes / 60) + ':' + padded(zone_minutes % 60);
}

// Handles the format "%s" in UTC, because strptime() would use the local time zone.
std::string from_unix_time(std::string_view text) {
  const std::time_t seconds = parse_int(text, DecimalMark::point);
  std::tm time{};
  if (gmtime_r(&seconds, &time) == nullptr) throw Error(shown(text) + " is not a day of the calendar");
  return iso_date(day_of(time), text) + iso_time(time.tm_hour, time.tm_min, time.tm_sec) + 'Z';
}

}  // namespace

std::string date_param(std::string_view text) {
  static const RE2 start_of_date(R"((\d{4}(-(0[1-9]|1[0-2]))?)?)");
  if (RE2::FullMatch({text.data(), text.size()}, start_of_date)) return std::string(text);
  try {
    const std::string date = parse_date(text, "");
    return is_iso_date(text) ? std::string(text) : date;
  } catch (const Error&) {  // Its message advises a format, which a param cannot have.
    throw Error(shown(text) + " is not a date that can be read in only one way; write it as in 2020-03-04");
  }
}

bool is_iso_date(std::string_view text) {
  static const RE2 pattern(R"(\d{4}-\d\d-\d\d(T.*)?)");
  return RE2::FullMatch({text.data(), text.size()}, pattern);
}

[[gnu::flatten]] bool is_finished_date(std::string_view text) noexcept {
  if (!starts_like(text, "0000-00-00")) return false;
  const Day date{
      .year = static_cast<int>(number_at(text, 0, 4)), .month = number_at(text, 5, 2), .day = number_at(text, 8, 2)};
  if (!date.exists()) return false;
  const std::string_view time = text.substr(10);
  if (time.empty()) return true;
  if (!starts_like(time, "T00:00:00")) return false;
  if (number_at(time, 1, 2) > 23 || number_at(time, 4, 2) > 59 || number_at(time, 7, 2) > 59) return false;
  std::string_view zone = time.substr(9);
  if (starts_like(zone, ".0")) zone.remove_prefix(std::min(zone.size(), zone.find_first_not_of("0123456789", 1)));
  if (zone.empty()) return !time.starts_with("T00:00:00");  // Midnight without a zone is dropped.
  if (zone.size() != 6) return zone == "Z";
  return (starts_like(zone, "+00:00") || starts_like(zone, "-00:00")) && number_at(zone, 1, 2) < 24 &&
         number_at(zone, 4, 2) < 60;
}

std::string parse_date(std::string_view text, const std::string& format) {
  if (format.empty() && is_finished_date(text)) return std::string(text);
  // Databases write a space where ISO 8601 has a T.
  if (format.empty() && text.size() > 10 && text[10] == ' ') {
    std::string with_t(text);
    with_t[10] = 'T';
    if (is_finished_date(with_t)) return with_t;
  }
  if (format == "%s") return from_unix_time(text);
  if (!format.empty()) return parse_with_format(text, format);
  re2::StringPiece rest(trimmed(text).data(), trimmed(text).size());
  if (const std::optional<Day> date = take_day(rest, text)) {
    if (const std::optional<std::string> time = time_of_day(rest)) return iso_date(*date, text) + *time;
  }
  throw Error("expected a date such as 2020-03-04, not " + shown(text) +
              "; for other spellings, give the input a format");
}

}  // namespace cellflow::detail
