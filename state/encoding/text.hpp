// Functions that build text for messages and JSON.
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
#include <type_traits>
#include <vector>

namespace cellflow::detail {

template <class Number>
void append_number(std::string& out, Number number) {
  std::array<char, 32> digits{};
  out.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr);
}

// Returns 16 lowercase hexadecimal digits.
std::string in_hexadecimal(std::uint64_t number);

// Returns two lowercase hexadecimal digits for each byte.
std::string in_hexadecimal(std::string_view bytes);

std::string in_quotes(std::string_view name);

// For JSON, in which an absent text is null.
inline Value or_null(const std::string& text) { return text.empty() ? Value() : Value(text); }

// Returns at most the first `size` bytes of `text`, without splitting a character.
std::string_view utf8_prefix(std::string_view text, std::size_t size) noexcept;

// Returns the size of the UTF-8 sequence at the start of `text`, or 0 if that sequence is invalid.
std::size_t utf8_sequence_size(std::string_view text) noexcept;

// If the value's JSON is longer than `longest` bytes, returns its first `longest` bytes. Otherwise returns nothing.
std::optional<std::string> json_if_longer(const Value& value, std::size_t longest);

// Returns the value's JSON for use in a message. Long JSON is cut and ends with "...".
std::string short_json(const Value& value);

// Whether a decimal number that is not zero, and may have an exponent, lies between -1 and 1.
bool is_below_one(std::string_view number) noexcept;

// Works like std::from_chars(), except that a double which is too close to zero is read as zero.
template <class Number>
std::from_chars_result number_from_chars(std::string_view text, Number& number) noexcept {
  std::from_chars_result result = std::from_chars(text.data(), text.data() + text.size(), number);
  if constexpr (std::is_floating_point_v<Number>) {
    if (result.ec == std::errc::result_out_of_range && is_below_one(text)) [[unlikely]] {
      number = text.starts_with('-') ? -0.0 : 0.0;
      result.ec = std::errc();
    }
  }
  return result;
}

template <class Named>
std::vector<std::string> names_of(const std::vector<Named>& items) {
  std::vector<std::string> names;
  names.reserve(items.size());
  for (const Named& item : items) names.push_back(item.name);
  return names;
}

// Returns text such as `; did you mean "total"?` for the nearest of `names`, or an empty string if none is near.
std::string suggestion(std::string_view name, const std::vector<std::string>& names);

// Returns suggestion() if one of `choices` is near, and otherwise lists the choices: `; choose from a, b, c`.
std::string advice(std::string_view name, const std::vector<std::string>& choices);

std::vector<std::string> keys_of(const Map& map);

}  // namespace cellflow::detail
