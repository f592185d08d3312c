#include "runtime/cli/clock_text.hpp"

#include <re2/re2.h>

#include <array>
#include <cellflow/error.hpp>
#include <chrono>
#include <cmath>
#include <ctime>
#include <optional>

#include "runtime/text/text_fields.hpp"
#include "runtime/text/time_setting.hpp"

namespace cellflow::detail {
namespace {

using std::chrono::nanoseconds;
using std::chrono::seconds;

std::optional<Time> time_ago(const std::string& text) {
  const std::optional<nanoseconds> age = parse_time_setting(text);
  if (!age) return std::nullopt;
  const Time now = Time::clock::now();
  return *age < now.time_since_epoch() ? now - std::chrono::duration_cast<Time::duration>(*age) : Time();
}

// `zone` is "Z", an offset such as "+02:00", or empty for local time.
Time time_in_zone(std::tm fields, const std::string& zone) {
  fields.tm_isdst = -1;
  if (zone.empty()) return Time::clock::from_time_t(std::mktime(&fields));
  const int minutes = zone == "Z" ? 0 : (60 * std::stoi(zone.substr(1, 2))) + std::stoi(zone.substr(zone.size() - 2));
  return Time::clock::from_time_t(timegm(&fields)) - std::chrono::minutes(zone[0] == '-' ? -minutes : minutes);
}

std::optional<Period> iso_period(const std::string& text) {
  static const RE2 pattern(R"((\d{4})-(\d\d)-(\d\d)(?:[T ]([01]\d|2[0-3]):([0-5]\d)(?::([0-5]\d)(?:\.(\d{1,9}))?)?)?)"
                           R"( ?(Z|[-+][01]\d:?[0-5]\d)?)");
  std::tm fields{};
  std::array<std::string, 5> parts;
  auto& [hour, minute, second, fraction, zone] = parts;
  if (!RE2::FullMatch(text, pattern, &fields.tm_year, &fields.tm_mon, &fields.tm_mday, &hour, &minute, &second,
                      &fraction, &zone))
    return std::nullopt;
  const auto day = std::chrono::year(fields.tm_year) / fields.tm_mon / fields.tm_mday;
  if (!day.ok() || fields.tm_year < 1900 || fields.tm_year > 2200) return std::nullopt;
  fields.tm_year -= 1900;
  fields.tm_mon -= 1;
  fields.tm_hour = std::stoi('0' + hour);
  fields.tm_min = std::stoi('0' + minute);
  fields.tm_sec = std::stoi('0' + second);
  const nanoseconds last_digit(std::llround(std::pow(10, 9 - fraction.size())));
  const Time first = time_in_zone(fields, zone) + (last_digit * std::stoi('0' + fraction));
  // The period is as long as the smallest unit that the text gives.
  Time end;
  if (hour.empty()) {
    ++fields.tm_mday;
    end = time_in_zone(fields, zone);
  } else {
    end = first + (second.empty() ? seconds(60) : last_digit);
  }
  return Period{first, end - Time::duration(1)};
}

}  // namespace

Period parse_period(const std::string& text, const std::string& flag) {
  if (const std::optional<Time> time = time_ago(text)) return {*time, *time};
  if (const std::optional<Period> period = iso_period(text)) return *period;
  throw Error(flag + " takes an age such as 90s, 15m, 2h, 7d or 4w, or a time such as 2026-03-04 or " +
              "2026-03-04T09:30:00Z; not " + shown(text));
}

std::string time_text(Time time, bool precise) {
  const auto whole = std::chrono::floor<seconds>(time);
  const std::time_t stamp = Time::clock::to_time_t(whole);
  std::tm fields{};
  localtime_r(&stamp, &fields);
  std::array<char, 64> text{};
  std::string start(text.data(), std::strftime(text.data(), text.size(), "%F %T", &fields));
  if (!precise) return start;
  // Adding a million and dropping the first digit pads the microseconds to six digits.
  return start + '.' + std::to_string(1'000'000 + (nanoseconds(time - whole).count() / 1000)).substr(1);
}

}  // namespace cellflow::detail
