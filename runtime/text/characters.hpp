// Counts and finds the UTF-8 characters of a string.
#pragma once

#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace cellflow::detail::cel {

inline bool starts_a_character(char byte) noexcept { return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80U; }

// Returns the byte offset just past the character that starts at `at`.
inline std::size_t next_character(std::string_view text, std::size_t at) noexcept {
  ++at;
  while (at < text.size() && !starts_a_character(text[at])) ++at;
  return at;
}

// `character` is one valid sequence of two or more bytes.
inline std::uint32_t code_point_of(std::string_view character) noexcept {
  std::uint32_t code = static_cast<unsigned char>(character[0]) & (0x7FU >> character.size());
  for (const char byte : character.substr(1)) code = (code << 6U) | (static_cast<unsigned char>(byte) & 0x3FU);
  return code;
}

std::size_t count_characters(std::string_view text) noexcept;

// These two take a string. Each thread keeps an index of the last few long strings that it has asked about, so that
// going through one character by character takes linear time.
std::size_t size_of_string(const Value& string);

// Returns the byte offset of the character at `position`, or nullopt if that is past the end. The end itself is valid.
std::optional<std::size_t> offset_of_character(const Value& string, std::size_t position);

}  // namespace cellflow::detail::cel
