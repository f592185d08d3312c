// The functions of timestamps and durations, and their quick forms.
#include <array>
#include <cellflow/error.hpp>
#include <cellflow/value.hpp>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "runtime/expression/functions.hpp"
#include "runtime/expression/operators.hpp"
#include "runtime/expression/quick_forms.hpp"
#include "runtime/expression/time_operators.hpp"
#include "runtime/text/dates.hpp"
#include "runtime/text/time_text.hpp"
#include "runtime/text/time_zones.hpp"

namespace cellflow::detail::cel {
namespace {

using Style = Builtin::Style;

enum class TimePart : std::uint8_t {
  year,
  month,
  day_of_year,
  day_of_month,
  date,
  day_of_week,
  hours,
  minutes,
  seconds,
  milliseconds
};

// CEL counts from 0, except in getDate(). Its weeks start on Sunday.
template <TimePart Part>
std::int64_t part_of(Timestamp time, std::int64_t offset) noexcept {
  const std::chrono::sys_seconds local{std::chrono::seconds(time.seconds + offset)};
  const std::chrono::sys_days day = std::chrono::floor<std::chrono::days>(local);
  const std::chrono::year_month_day date(day);
  const std::chrono::hh_mm_ss clock(local - day);
  switch (Part) {
    case TimePart::year: return static_cast<int>(date.year());
    case TimePart::month: return static_cast<unsigned>(date.month()) - 1;
    case TimePart::day_of_year: return (day - std::chrono::sys_days(date.year() / 1 / 1)).count();
    case TimePart::day_of_month: return static_cast<unsigned>(date.day()) - 1;
    case TimePart::date: return static_cast<unsigned>(date.day());
    case TimePart::day_of_week: return std::chrono::weekday(day).c_encoding();
    case TimePart::hours: return clock.hours().count();
    case TimePart::minutes: return clock.minutes().count();
    case TimePart::seconds: return clock.seconds().count();
    default: return time.nanoseconds / 1'000'000;
  }
}

// A duration is given whole in the larger units, but only its fraction of a second is given in milliseconds.
std::int64_t part_of_span(TimePart part, TimeSpan span) noexcept {
  const std::int64_t seconds = span.nanoseconds / nanoseconds_in_second;
  if (part == TimePart::hours) return seconds / 3600;
  if (part == TimePart::minutes) return seconds / 60;
  return part == TimePart::seconds ? seconds : span.nanoseconds % nanoseconds_in_second / 1'000'000;
}

template <TimePart Part>
Value get_part(const Arguments& args) {
  const auto* const span = object_in<TimeSpan>(args[0]);
  if (span != nullptr && args.size() == 1 && Part >= TimePart::hours) return part_of_span(Part, *span);
  const Timestamp time = to_timestamp(args[0], args.function());
  return part_of<Part>(time, args.size() > 1 ? zone_offset(args.text(1), time) : 0);
}

template <TimePart Part>
Datum quick_part(Datums args, TileMemory& /*memory*/) {
  if (args[0].kind != Datum::Kind::timestamp) return Datum::unknown();
  const Timestamp time = timestamp_in(args[0]);
  if (args.size() == 1) return Datum::of_int(part_of<Part>(time, 0));
  if (args[1].kind != Datum::Kind::text) return Datum::unknown();
  try {
    return Datum::of_int(part_of<Part>(time, zone_offset(args[1].text(), time)));
  } catch (const Error&) {
    return Datum::unknown();
  }
}

Value make_timestamp(const Arguments& args) {
  if (object_in<Timestamp>(args[0]) != nullptr) return args[0];
  if (is_int(args[0])) return timestamp_value(args.integer(0), 0);
  if (!is_string(args[0])) needs(args.function(), "a date, or the seconds since 1970 as an int", args[0]);
  std::optional<Timestamp> time = parse_iso_timestamp(args.text(0));
  if (!time) time = parse_iso_timestamp(parse_date(args.text(0), ""));
  if (!time) throw Error(describe(args[0]) + " is outside the years 1 to 9999");
  return Value::of(*time);
}

Datum quick_timestamp(Datums args, TileMemory& /*memory*/) noexcept {
  if (args[0].kind == Datum::Kind::timestamp) return args[0];
  if (args[0].kind != Datum::Kind::text) return Datum::unknown();
  const std::optional<Timestamp> time = parse_iso_timestamp(args[0].text());
  return time ? timestamp_datum(*time) : Datum::unknown();
}

Value make_duration(const Arguments& args) {
  return object_in<TimeSpan>(args[0]) != nullptr ? args[0] : Value::of(parse_time_span(args.text(0)));
}

Value format_time(const Arguments& args) {
  constexpr std::size_t most_growth = 32;  // cctz lets the text be this many times as long as its pattern.
  check_text_size(most_growth * args.text(1).size());
  return formatted_time(args.text(1), to_timestamp(args[0], args.function()), args.size() > 2 ? args.text(2) : "UTC");
}

template <std::size_t ZoneIndex>
void check_zone(std::size_t index, const Value& argument) {
  if (index == ZoneIndex) zone_offset(to_text(argument, "a time zone"), {});
}

void check_time_format(std::size_t index, const Value& argument) {
  check_zone<2>(index, argument);
  if (index != 1) return;
  constexpr std::string_view codes = "aAbBcCdDefFgGhHIjklmMnpPrRsStTuUVwWxXyYzZ%";
  std::string_view rest = to_text(argument, "strftime()");
  while (rest.find('%') != std::string_view::npos) {
    rest.remove_prefix(rest.find('%') + 1);
    const std::size_t code =
        rest.starts_with('E') ? rest.find_first_not_of("E*0123456789") : rest.find_first_not_of("-_^:");
    if (code == std::string_view::npos || codes.find(rest[code]) == std::string_view::npos)
      throw Error("strftime() has no code at " + Value('%' + std::string(rest)).to_json() +
                  "; for a percent sign, write %%");
    rest.remove_prefix(code + 1);
  }
}

template <TimePart Part>
constexpr Builtin part_method(std::string_view name) {
  return {name, Style::method, 1, 2, get_part<Part>, Shape::integer, check_zone<1>};
}

constexpr std::array time_builtins{
    Builtin{"timestamp", Style::function, 1, 1, make_timestamp, Shape::time},
    Builtin{"duration", Style::function, 1, 1, make_duration, Shape::time},
    Builtin{"strftime", Style::method, 2, 3, format_time, Shape::other, check_time_format},
    part_method<TimePart::year>("getFullYear"),
    part_method<TimePart::month>("getMonth"),
    part_method<TimePart::day_of_year>("getDayOfYear"),
    part_method<TimePart::day_of_month>("getDayOfMonth"),
    part_method<TimePart::date>("getDate"),
    part_method<TimePart::day_of_week>("getDayOfWeek"),
    part_method<TimePart::hours>("getHours"),
    part_method<TimePart::minutes>("getMinutes"),
    part_method<TimePart::seconds>("getSeconds"),
    part_method<TimePart::milliseconds>("getMilliseconds"),
};

constexpr std::array quick_time_table{
    QuickForm{"timestamp", quick_timestamp},
    QuickForm{"getFullYear", quick_part<TimePart::year>},
    QuickForm{"getMonth", quick_part<TimePart::month>},
    QuickForm{"getDayOfYear", quick_part<TimePart::day_of_year>},
    QuickForm{"getDayOfMonth", quick_part<TimePart::day_of_month>},
    QuickForm{"getDate", quick_part<TimePart::date>},
    QuickForm{"getDayOfWeek", quick_part<TimePart::day_of_week>},
    QuickForm{"getHours", quick_part<TimePart::hours>},
    QuickForm{"getMinutes", quick_part<TimePart::minutes>},
    QuickForm{"getSeconds", quick_part<TimePart::seconds>},
    QuickForm{"getMilliseconds", quick_part<TimePart::milliseconds>},
};

}  // namespace

std::span<const Builtin> time_functions() noexcept { return time_builtins; }
std::span<const QuickForm> quick_time_forms() noexcept { return quick_time_table; }

}  // namespace cellflow::detail::cel
