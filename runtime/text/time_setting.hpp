// Reads the lengths of time that people give as settings, in workflow files and in flags.
#pragma once

#include <chrono>
#include <optional>
#include <string_view>

namespace cellflow::detail {

// One part of a time, such as 30m in 1h30m. The groups are its number and its unit.
inline constexpr const char* time_part_pattern = R"((\d{1,9}(?:\.\d+)?) ?(ms|s|m|h|d|w) ?)";

// Reads a text such as "500ms", "1.5 h" or "1h30m", and returns nullopt for any other. A time of more than a million
// hours counts as a million hours, so that it can be added to the present without overflow.
std::optional<std::chrono::nanoseconds> parse_time_setting(std::string_view text);

}  // namespace cellflow::detail
