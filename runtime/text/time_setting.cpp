#include "runtime/text/time_setting.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <utility>

#include "runtime/text/text_fields.hpp"

namespace cellflow::detail {

std::optional<std::chrono::nanoseconds> parse_time_setting(std::string_view text) {
  static const RE2 part(time_part_pattern);
  constexpr std::array<std::pair<std::string_view, double>, 6> nanoseconds_in_unit{
      {{"ms", 1e6}, {"s", 1e9}, {"m", 60e9}, {"h", 3600e9}, {"d", 86'400e9}, {"w", 604'800e9}}};
  re2::StringPiece rest(text.data(), text.size());
  double total = 0;
  do {
    std::string number;
    std::string unit;
    if (!RE2::Consume(&rest, part, &number, &unit)) return std::nullopt;
    const auto scale =
        std::ranges::find_if(nanoseconds_in_unit, [&](const auto& known) { return known.first == unit; });
    total += parse_double(number, DecimalMark::point) * scale->second;
  } while (!rest.empty());
  constexpr double million_hours = 3.6e18;
  return std::chrono::nanoseconds(std::llround(std::min(total, million_hours)));
}

}  // namespace cellflow::detail
