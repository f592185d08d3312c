// The binary encoding of values in checkpoints. Unlike JSON, it loses nothing: it keeps NaN, the difference between 3
// and 3.0, and any bytes in a string. docs/database.md gives the format.
#pragma once

#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace cellflow::detail {

void put_varint(std::string& out, std::uint64_t number);
void put_fixed(std::string& out, std::uint64_t number);

// Appends the encoding of `value`. C++ objects go through their Codec. Throws TypeError for an object that has no
// Codec, or for nesting deeper than 500 levels.
void put_value(std::string& out, const Value& value);

std::string to_bytes(const Value& value);

// Reads what the put_ functions wrote. Throws TraceError if the bytes are damaged, and never allocates much more memory
// than the size of its input.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) noexcept : rest_(bytes) {}

  std::string_view rest() const noexcept { return rest_; }

  std::uint64_t varint();
  std::uint64_t fixed();
  std::string_view bytes(std::uint64_t size);
  Value value() { return value(0); }

  // Reads the number of items that follow. Each item takes at least one byte, so a larger count means damage.
  std::size_t count();

 private:
  Value value(int depth);

  std::string_view rest_;
};

inline Value from_bytes(std::string_view bytes) { return ByteReader(bytes).value(); }

// Digests are stored, so they must be the same in every process and release. A value's digest depends on its data only,
// ignores the order of map entries, and is cached in the value. An object with no Codec is hashed by the name of its
// type.
std::uint64_t digest(std::string_view bytes) noexcept;
std::uint64_t digest(const Value& value);
std::uint64_t combine_digests(std::uint64_t first, std::uint64_t second) noexcept;

}  // namespace cellflow::detail
