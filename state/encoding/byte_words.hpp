// Tests eight bytes of a text at once, in an ordinary register. Fields and strings are mostly too short for a call of a
// vectorised library function to pay.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace cellflow::detail {

// The first byte of the text is the lowest byte of a ByteWord. A test returns the high bit of each byte that passes.
using ByteWord = std::uint64_t;

inline constexpr ByteWord low_bits = 0x0101'0101'0101'0101U;
inline constexpr ByteWord high_bits = 0x8080'8080'8080'8080U;

inline ByteWord word_at(const char* bytes) noexcept {
  ByteWord word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return std::endian::native == std::endian::little ? word : __builtin_bswap64(word);
}

inline void put_word(char* bytes, ByteWord word) noexcept {
  if constexpr (std::endian::native != std::endian::little) word = __builtin_bswap64(word);
  std::memcpy(bytes, &word, sizeof word);
}

// Returns the bytes from `at` on, with zeros for those past the end. The text must have at least eight bytes.
inline ByteWord word_in(std::string_view text, std::size_t at) noexcept {
  if (at + sizeof(ByteWord) <= text.size()) return word_at(text.data() + at);
  return word_at(text.data() + text.size() - sizeof(ByteWord)) >> (8 * (at + sizeof(ByteWord) - text.size()));
}

// `limit` is at most 128.
inline ByteWord bytes_below(ByteWord word, unsigned limit) noexcept {
  return ~(((word & ~high_bits) + (low_bits * (0x80 - limit))) | word) & high_bits;
}

inline ByteWord bytes_equal(ByteWord word, char byte) noexcept {
  return bytes_below(word ^ (low_bits * static_cast<unsigned char>(byte)), 1);
}

// Packs the result of a test into eight bits, the lowest for the first byte.
inline std::uint64_t packed(ByteWord passed) noexcept { return ((passed >> 7U) * 0x0102'0408'1020'4080U) >> 56U; }

// Returns whether any byte of the text passes `test`, which takes a ByteWord. No test may let a letter pass.
template <class Test>
bool any_byte(std::string_view text, Test test) noexcept {
  ByteWord passed = 0;
  if (text.size() < sizeof(ByteWord)) {
    ByteWord word = low_bits * 'a';
    for (const char byte : text) word = (word << 8U) | static_cast<unsigned char>(byte);
    return test(word) != 0;
  }
  const std::size_t last = text.size() - sizeof(ByteWord);
  for (std::size_t at = 0; at < last; at += sizeof(ByteWord)) passed |= test(word_at(text.data() + at));
  return (passed | test(word_at(text.data() + last))) != 0;
}

}  // namespace cellflow::detail
