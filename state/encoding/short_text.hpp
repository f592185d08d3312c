// Compares and copies texts. Most keys and fields are so short that calling memcmp() or memcpy() would take longer than
// the work, so these functions do such texts themselves, as two pieces that may overlap.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace cellflow::detail {

template <class Piece>
bool have_same_ends(std::string_view left, std::string_view right) noexcept {
  const std::size_t last = left.size() - sizeof(Piece);
  return std::memcmp(left.begin(), right.begin(), sizeof(Piece)) == 0 &&
         std::memcmp(&left[last], &right[last], sizeof(Piece)) == 0;
}

[[gnu::always_inline]] inline bool is_same_text(std::string_view left, std::string_view right) noexcept {
  const std::size_t size = left.size();
  if (size != right.size()) return false;
  if (size > 16) return left == right;
  if (size >= 8) return have_same_ends<std::uint64_t>(left, right);
  if (size >= 4) return have_same_ends<std::uint32_t>(left, right);
  if (size >= 2) return have_same_ends<std::uint16_t>(left, right);
  return size == 0 || left[0] == right[0];
}

template <std::size_t PieceSize>
void copy_ends(char* out, std::string_view text) noexcept {
  const std::size_t last = text.size() - PieceSize;
  std::memcpy(out, text.data(), PieceSize);
  std::memcpy(out + last, text.data() + last, PieceSize);
}

// Returns the end of the copy.
[[gnu::always_inline]] inline char* put_text_at(char* out, std::string_view text) noexcept {
  if (text.size() > 32) {
    std::memcpy(out, text.data(), text.size());
  } else if (text.size() >= 16) {
    copy_ends<16>(out, text);
  } else if (text.size() >= 8) {
    copy_ends<8>(out, text);
  } else if (text.size() >= 4) {
    copy_ends<4>(out, text);
  } else if (text.size() >= 2) {
    copy_ends<2>(out, text);
  } else if (!text.empty()) {
    *out = text[0];
  }
  return out + text.size();
}

}  // namespace cellflow::detail
