// A binary form of values that is quick to write and to read. Rows have this form on their way to totals, and to and
// from the Parquet helper, which is why this file needs nothing else of cellflow. docs/database.md specifies it.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>

namespace cellflow::detail {

static_assert(std::endian::native == std::endian::little, "packed values hold numbers as this machine does");

// The first byte of a value. The numbers are stored in databases.
enum class PackedKind : std::uint8_t {
  null,
  no,
  yes,
  integer,
  big_unsigned,
  real,
  timestamp,
  time_span,
  text,
  list,
  map,
  small_integer
};

// A first byte from this one on starts a short text, and is greater by the text's size.
inline constexpr std::size_t packed_short_text = 16;

// The most bytes that a value takes, apart from its text or its items.
inline constexpr std::size_t longest_packed_head = 13;

// The start of a value. The items of a list, or the keys and values of a map, follow it as values of their own.
struct Packed {
  std::int64_t integer() const noexcept { return static_cast<std::int64_t>(bits); }
  double real() const noexcept { return std::bit_cast<double>(bits); }

  PackedKind kind = PackedKind::null;  // never small_integer
  std::uint32_t size = 0;              // the items or entries; of a timestamp, the nanoseconds beyond `bits`
  std::uint64_t bits = 0;              // a number, the microseconds of a timestamp, or the nanoseconds of a duration
  std::string_view text{};
};

// The functions that put something return the end of what they have written.
template <class Number>
char* put_raw(char* out, Number number) noexcept {
  std::memcpy(out, &number, sizeof number);
  return out + sizeof number;
}

inline char* put_packed(char* out, PackedKind kind) noexcept { return put_raw(out, kind); }

// For the kinds that have `bits`.
inline char* put_packed_bits(char* out, PackedKind kind, std::uint64_t bits) noexcept {
  return put_raw(put_raw(out, kind), bits);
}

inline char* put_packed_integer(char* out, std::int64_t number) noexcept {
  if (number != static_cast<std::int32_t>(number))
    return put_packed_bits(out, PackedKind::integer, static_cast<std::uint64_t>(number));
  return put_raw(put_raw(out, PackedKind::small_integer), static_cast<std::int32_t>(number));
}

// Puts the start of a text, a list or a map.
inline char* put_packed_size(char* out, PackedKind kind, std::size_t size) noexcept {
  if (kind == PackedKind::text && size < 256 - packed_short_text)
    return put_raw(out, static_cast<std::uint8_t>(packed_short_text + size));
  return put_raw(put_raw(out, kind), static_cast<std::uint32_t>(size));
}

// Reads values from the front of some bytes. Throws std::runtime_error if they are damaged.
class PackedReader {
 public:
  explicit PackedReader(std::string_view bytes) noexcept : rest_(bytes) {}

  std::string_view rest() const noexcept { return rest_; }

  std::string_view bytes(std::size_t size) {
    if (size > rest_.size()) refuse();
    const std::string_view taken(rest_.begin(), size);
    rest_.remove_prefix(size);
    return taken;
  }

  template <class Number>
  Number raw() {
    Number number{};
    std::memcpy(&number, bytes(sizeof number).begin(), sizeof number);
    return number;
  }

  // A row of Parquet is its size in four bytes, and then a value for each column.
  std::string_view row() { return bytes(raw<std::uint32_t>()); }

  [[gnu::always_inline]] Packed next() {
    const auto first = raw<std::uint8_t>();
    if (first >= packed_short_text) return {.kind = PackedKind::text, .text = bytes(first - packed_short_text)};
    const auto kind = static_cast<PackedKind>(first);
    switch (kind) {
      case PackedKind::null:
      case PackedKind::no:
      case PackedKind::yes: return {.kind = kind};
      case PackedKind::small_integer:
        return {.kind = PackedKind::integer, .bits = static_cast<std::uint64_t>(std::int64_t{raw<std::int32_t>()})};
      case PackedKind::integer:
      case PackedKind::big_unsigned:
      case PackedKind::real:
      case PackedKind::time_span: return {.kind = kind, .bits = raw<std::uint64_t>()};
      case PackedKind::timestamp: {
        const auto microseconds = raw<std::uint64_t>();
        return {.kind = kind, .size = raw<std::uint32_t>(), .bits = microseconds};
      }
      case PackedKind::text: return {.kind = kind, .text = bytes(raw<std::uint32_t>())};
      case PackedKind::list:
      case PackedKind::map: return {.kind = kind, .size = raw<std::uint32_t>()};
    }
    refuse();
  }

  // Passes over the items or entries that follow `start`, if it has any.
  void skip_parts(const Packed& start) {
    if (start.kind == PackedKind::list) skip_values(start.size);
    if (start.kind == PackedKind::map) skip_values(2 * std::size_t{start.size});
  }

 private:
  [[gnu::noinline]] void skip_values(std::size_t count) {
    for (; count > 0; --count) skip_parts(next());
  }

  [[noreturn]] static void refuse() { throw std::runtime_error("a row of packed values is damaged"); }

  std::string_view rest_;
};

// What the Parquet helper and cellflow send each other is this, followed by `size` bytes.
struct HelperMessage {
  // NOLINTNEXTLINE(performance-enum-size): with no padding, every byte that is sent has a value
  enum class Kind : std::uint64_t { data, end, error };

  std::uint64_t size;
  Kind kind;
};

}  // namespace cellflow::detail
