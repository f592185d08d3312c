// The kinds of flag that several commands have. Only command_line.cpp includes this.
#pragma once

#include <CLI/App.hpp>
#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "runtime/cli/commands.hpp"
#include "runtime/text/time_setting.hpp"

#if __has_include(<CLI/ExtraValidators.hpp>)  // CLI11 2.6 has moved IsMember there.
#include <CLI/ExtraValidators.hpp>
#endif

namespace cellflow::detail {

// The command to run once the flags are parsed.
using Action = std::function<Exit()>;

inline constexpr auto not_empty = [](const std::string& value) { return value.empty() ? "it is empty" : ""; };

inline CLI::Option* add_repeated(CLI::App& command, const char* name, std::vector<std::string>& values,
                                 const char* type, const char* help) {
  return command.add_option(name, values, help)->type_name(type)->allow_extra_args(false);
}

template <class T>
CLI::Option* add_choice(CLI::App& command, const std::string& name, T& target,
                        const std::vector<std::pair<std::string, T>>& choices, const std::string& help) {
  std::vector<std::string> names;
  std::string all;
  for (const auto& choice : choices) {
    names.push_back(choice.first);
    if (!all.empty()) all += '|';
    all += choice.first;
  }
  const auto set = [&target, choices](const std::string& given) {
    for (const auto& [choice, value] : choices) {
      if (choice == given) target = value;
    }
  };
  return command.add_option_function<std::string>(name, set, help)
      ->check(CLI::IsMember(names).description(""))
      ->type_name(all);
}

template <class Count>
CLI::Option* add_count(CLI::App& command, const char* name, Count& count, std::pair<std::int64_t, std::int64_t> range,
                       const char* help) {
  const auto set = [&count](const std::string& digits) { count = static_cast<std::uint64_t>(std::stoll(digits)); };
  const auto check = [range](const std::string& text) -> std::string {
    const bool is_a_count =
        !text.empty() && text.size() < 19 && text.find_first_not_of("0123456789") == std::string::npos;
    if (is_a_count && std::stoll(text) >= range.first && std::stoll(text) <= range.second) return "";
    return "it must be a whole number from " + std::to_string(range.first) +
           (range.second == INT64_MAX ? " on" : " to " + std::to_string(range.second));
  };
  return command.add_option_function<std::string>(name, set, help)->type_name("N")->check(check);
}

// A bare number is in seconds.
inline std::chrono::nanoseconds time_in_flag(const std::string& name, const std::string& text,
                                             std::chrono::milliseconds least) {
  const bool is_bare = text.find_first_not_of("0123456789") == std::string::npos;
  const std::optional<std::chrono::nanoseconds> time = parse_time_setting(is_bare ? text + 's' : text);
  if (time && *time >= least && *time <= std::chrono::hours(24)) return *time;
  throw CLI::ValidationError(name, std::string("it must be a time such as 500ms, 30s or 1h30m, from ") +
                                       (least.count() == 0 ? "0s" : std::to_string(least.count()) + "ms") + " to 24h");
}

template <class Target>
CLI::Option* add_time(CLI::App& command, const char* name, Target& time, std::chrono::milliseconds least,
                      const char* help) {
  const auto set = [name, &time, least](const std::string& text) { time = time_in_flag(name, text, least); };
  return command.add_option_function<std::string>(name, set, help)->type_name("TIME");
}

}  // namespace cellflow::detail
