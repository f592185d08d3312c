#include "state/encoding/expression_values.hpp"

#include <algorithm>
#include <chrono>
#include <cstddef>

namespace cellflow::detail {
namespace {

void append_padded(std::string& out, std::int64_t number, std::size_t width) {
  const std::size_t end = out.size() + width;
  out.resize(end);
  for (std::size_t place = 1; place <= width; ++place) {
    out[end - place] = static_cast<char>('0' + (number % 10));
    number /= 10;
  }
}

void append_fraction(std::string& out, std::int64_t nanoseconds) {
  if (nanoseconds == 0) return;
  out += '.';
  append_padded(out, nanoseconds, 9);
  while (out.back() == '0') out.pop_back();
}

bool holds_object(const Value& value) {
  if (value.kind() == Value::Kind::list) return std::ranges::any_of(value.as_list(), holds_object);
  if (value.kind() == Value::Kind::map) return std::ranges::any_of(value.as_map(), holds_object, &Map::Entry::second);
  return is_object(value);
}

}  // namespace

Value without_objects(const Value& value) { return holds_object(value) ? value.plain() : value; }

std::string text_of(Timestamp time) {
  const std::chrono::sys_seconds second{std::chrono::seconds(time.seconds)};
  const std::chrono::sys_days day = std::chrono::floor<std::chrono::days>(second);
  const std::chrono::year_month_day date(day);
  const std::chrono::hh_mm_ss clock(second - day);
  std::string text;
  const auto append = [&](std::int64_t number, std::size_t width, const char* after) {
    append_padded(text, number, width);
    text += after;
  };
  append(static_cast<int>(date.year()), 4, "-");
  append(static_cast<unsigned>(date.month()), 2, "-");
  append(static_cast<unsigned>(date.day()), 2, "T");
  append(clock.hours().count(), 2, ":");
  append(clock.minutes().count(), 2, ":");
  append(clock.seconds().count(), 2, "");
  append_fraction(text, time.nanoseconds);
  text += 'Z';
  return text;
}

std::string text_of(TimeSpan span) {
  std::string text = span.nanoseconds < 0 ? "-" : "";
  text += std::to_string(std::abs(span.nanoseconds / nanoseconds_in_second));
  append_fraction(text, std::abs(span.nanoseconds % nanoseconds_in_second));
  text += 's';
  return text;
}

}  // namespace cellflow::detail
