// Text for messages and JSON.
#pragma once

#include <array>
#include <cellflow/value.hpp>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cellflow::detail {

template <class Number>
void append_number(std::string& out, Number number) {
  std::array<char, 32> digits{};
  out.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr);
}

std::string in_quotes(std::string_view name);

// At most `size` bytes of `text`, not ending inside a character.
std::string_view utf8_prefix(std::string_view text, std::size_t size) noexcept;

// The size of the valid UTF-8 sequence that `text` starts with, or 0.
std::size_t utf8_sequence_size(std::string_view text) noexcept;

// The first `longest` bytes of the value's JSON, if it has more.
std::optional<std::string> json_if_longer(const Value& value, std::size_t longest);

// The value's JSON for a message, with "..." in place of a long one's end.
std::string short_json(const Value& value);

template <class Named>
std::vector<std::string> names_of(const std::vector<Named>& items) {
  std::vector<std::string> names;
  names.reserve(items.size());
  for (const Named& item : items) names.push_back(item.name);
  return names;
}

// `; did you mean "total"?` for the nearest of `names`, or nothing if none is near.
std::string suggestion(std::string_view name, const std::vector<std::string>& names);

// The same if one of `choices` is near, and otherwise a list of the choices: `; choose from a, b, c`.
std::string advice(std::string_view name, const std::vector<std::string>& choices);

std::vector<std::string> keys_of(const Map& map);

}  // namespace cellflow::detail
