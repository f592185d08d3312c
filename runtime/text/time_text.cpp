#include "runtime/text/time_text.hpp"

#include <algorithm>
#include <array>
#include <cellflow/error.hpp>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "runtime/text/text_fields.hpp"

namespace cellflow::detail {
namespace {

// Takes the parts of a text from its front, and notes whether each was there.
class TimeScanner {
 public:
  explicit TimeScanner(std::string_view text) noexcept : rest_(text) {}

  bool is_at_end() const noexcept { return rest_.empty(); }
  bool has_failed() const noexcept { return has_failed_; }
  bool is_at_digit() const noexcept { return !rest_.empty() && rest_[0] >= '0' && rest_[0] <= '9'; }

  bool accept(std::string_view start) noexcept {
    const bool found = rest_.starts_with(start);
    if (found) rest_.remove_prefix(start.size());
    return found;
  }

  void expect(std::string_view start) noexcept {
    if (!accept(start)) has_failed_ = true;
  }

  int digit() noexcept {
    if (!is_at_digit()) {
      has_failed_ = true;
      return 0;
    }
    const int value = rest_[0] - '0';
    rest_.remove_prefix(1);
    return value;
  }

  int number(int digits, int most) noexcept {
    int value = 0;
    for (int i = 0; i < digits; ++i) value = (value * 10) + digit();
    if (value > most) has_failed_ = true;
    return value;
  }

  // Takes the digits after a decimal point, and returns that fraction of `whole`, rounded down.
  std::int64_t fraction_of(std::int64_t whole) noexcept {
    const std::string_view digits = rest_.substr(0, rest_.find_first_not_of("0123456789"));
    rest_.remove_prefix(digits.size());
    std::int64_t part = 0;
    for (std::size_t left = digits.size(); left > 0; --left) part = (part + ((digits[left - 1] - '0') * whole)) / 10;
    return part;
  }

 private:
  std::string_view rest_;
  bool has_failed_ = false;
};

// Returns the zone's offset in seconds.
int take_zone(TimeScanner& scanner) noexcept {
  if (scanner.is_at_end() || scanner.accept("Z") || scanner.accept("z")) return 0;
  const bool is_behind = scanner.accept("-");
  if (!is_behind) scanner.expect("+");
  const int hours = scanner.number(2, 23);
  scanner.accept(":");
  const int seconds = ((hours * 60) + scanner.number(2, 59)) * 60;
  return is_behind ? -seconds : seconds;
}

void add_time_of_day(TimeScanner& scanner, Timestamp& time) noexcept {
  if (!scanner.accept("t")) scanner.expect("T");
  const int hour = scanner.number(2, 23);
  scanner.expect(":");
  const int minute = scanner.number(2, 59);
  scanner.expect(":");
  const int second = scanner.number(2, 60);  // A leap second counts as the second after it.
  if (scanner.accept(".")) {
    if (!scanner.is_at_digit()) scanner.expect("0");
    time.nanoseconds = scanner.fraction_of(nanoseconds_in_second);
  }
  time.seconds += (hour * 3600) + (minute * 60) + second - take_zone(scanner);
}

// Returns the nanoseconds of the unit that comes next, or 0.
std::int64_t take_unit(TimeScanner& scanner) noexcept {
  constexpr std::array units = std::to_array<std::pair<std::string_view, std::int64_t>>({
      {"ns", 1},
      {"us", 1000},
      {"\u00B5s", 1000},
      {"\u03BCs", 1000},
      {"ms", 1'000'000},
      {"s", nanoseconds_in_second},
      {"m", 60 * nanoseconds_in_second},
      {"h", 3600 * nanoseconds_in_second},
  });
  for (const auto& [name, nanoseconds] : units) {
    if (scanner.accept(name)) return nanoseconds;
  }
  return 0;
}

}  // namespace

[[gnu::flatten]] std::optional<Timestamp> parse_iso_timestamp(std::string_view text) noexcept {
  TimeScanner scanner(text);
  const int year = scanner.number(4, 9999);
  scanner.expect("-");
  const int month = scanner.number(2, 12);
  scanner.expect("-");
  const std::chrono::year_month_day date = std::chrono::year(year) / month / scanner.number(2, 31);
  if (!date.ok()) return std::nullopt;
  Timestamp time{.seconds = std::chrono::sys_seconds(std::chrono::sys_days(date)).time_since_epoch().count()};
  if (!scanner.is_at_end()) add_time_of_day(scanner, time);
  if (scanner.has_failed() || !scanner.is_at_end()) return std::nullopt;
  if (time.seconds < Timestamp::first_second || time.seconds > Timestamp::last_second) return std::nullopt;
  return time;
}

TimeSpan parse_time_span(std::string_view text) {
  TimeScanner scanner(text);
  const std::int64_t sign = scanner.accept("-") ? -1 : 1;
  if (sign > 0) scanner.accept("+");
  if (text == "0" || text == "+0" || text == "-0") return {};
  std::int64_t total = 0;
  bool overflows = false;
  do {
    bool has_digits = scanner.is_at_digit();
    std::int64_t count = 0;
    while (scanner.is_at_digit()) {
      overflows |= __builtin_mul_overflow(count, 10, &count);
      overflows |= __builtin_add_overflow(count, sign * scanner.digit(), &count);
    }
    scanner.accept(".");
    has_digits = has_digits || scanner.is_at_digit();
    TimeScanner fraction = scanner;  // Its worth is known only once the unit has been read.
    scanner.fraction_of(0);
    const std::int64_t unit = take_unit(scanner);
    if (!has_digits || unit == 0)
      throw Error("expected a duration such as 1h30m, in h, m, s, ms, us or ns, not " + shown(text));
    overflows |= __builtin_mul_overflow(count, unit, &count);
    overflows |= __builtin_add_overflow(total, count, &total);
    overflows |= __builtin_add_overflow(total, sign * fraction.fraction_of(unit), &total);
  } while (!scanner.is_at_end());
  if (overflows) throw Error("the duration " + shown(text) + " is longer than 292 years");
  return {total};
}

}  // namespace cellflow::detail
