// Text for messages and JSON.
#pragma once

#include <array>
#include <charconv>
#include <cstddef>
#include <cstdint>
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

// `; did you mean "total"?` for the nearest of `names`, or nothing if none is near.
std::string suggestion(std::string_view name, const std::vector<std::string>& names);

}  // namespace cellflow::detail
