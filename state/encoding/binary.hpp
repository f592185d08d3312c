// Values as bytes, for checkpoints. Unlike JSON it keeps every bit: NaN, 3 against 3.0, and any bytes in a string.
// docs/database.md gives the format.
#pragma once

#include <cellflow/value.hpp>
#include <cstdint>
#include <string>
#include <string_view>

namespace cellflow::detail {

void put_varint(std::string& out, std::uint64_t number);
void put_fixed(std::string& out, std::uint64_t number);

// C++ objects go through their codecs. Throws TypeError for one that has none, or for nesting beyond 500.
void put_value(std::string& out, const Value& value);

std::string to_bytes(const Value& value);

// Throws TraceError if the bytes are damaged, and never allocates much more than it was given.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) noexcept : rest_(bytes) {}

  std::string_view rest() const noexcept { return rest_; }

  std::uint64_t varint();
  std::uint64_t fixed();
  std::string_view bytes(std::uint64_t size);
  Value value() { return value(0); }

  // The number of things that follow, each of at least one byte.
  std::size_t count();

 private:
  Value value(int depth);

  std::string_view rest_;
};

inline Value from_bytes(std::string_view bytes) { return ByteReader(bytes).value(); }

// Hashes that are the same in every process and release, since they are stored. A value's digest is that of its data,
// with maps in any order, and is remembered with the value. An object with no codec counts as its type.
std::uint64_t digest(std::string_view bytes) noexcept;
std::uint64_t digest(const Value& value);
std::uint64_t combine_digests(std::uint64_t first, std::uint64_t second) noexcept;

}  // namespace cellflow::detail
