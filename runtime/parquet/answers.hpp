// How the helper answers cellflow, on its standard output.
#pragma once

#include <arrow/result.h>
#include <arrow/status.h>

#include <bit>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "runtime/records/packed_values.hpp"
#include "state/encoding/short_text.hpp"

namespace cellflow::detail::parquet_helper {

// Ends the program if cellflow has gone. Only one thread at a time may call it.
void send(HelperMessage::Kind kind, std::string_view bytes);

// Sends an error, and ends the program without waiting for its other threads.
[[noreturn]] void give_up(std::string_view message);

inline void check(const arrow::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

template <class T>
T checked(arrow::Result<T> result) {
  check(result.status());
  return std::move(result).ValueUnsafe();
}

// A buffer of packed values.
class PackedText {
 public:
  std::size_t size() const noexcept { return size_; }
  char* at(std::size_t offset) noexcept { return bytes_.data() + offset; }

  // Leaves the buffer empty.
  std::string take() {
    bytes_.resize(std::exchange(size_, 0));
    return std::exchange(bytes_, {});
  }

  void reserve(std::size_t bytes) { room_for(bytes); }

  void add(PackedKind kind) { end_at(put_packed(room_for(1), kind)); }
  void add_integer(std::int64_t number) { end_at(put_packed_integer(room_for(longest_packed_head), number)); }
  void add_bits(PackedKind kind, std::uint64_t bits) {
    end_at(put_packed_bits(room_for(longest_packed_head), kind, bits));
  }
  void add_real(double number) { add_bits(PackedKind::real, std::bit_cast<std::uint64_t>(number)); }
  void add_size(PackedKind kind, std::size_t size) {
    end_at(put_packed_size(room_for(longest_packed_head), kind, size));
  }

  void add_text(std::string_view text) {
    char* const out = put_packed_size(room_for(longest_packed_head + text.size()), PackedKind::text, text.size());
    end_at(put_text_at(out, text));
  }

  // Leaves room for a number of four bytes, and returns where that is.
  std::size_t add_room_for_count() {
    end_at(room_for(sizeof(std::uint32_t)) + sizeof(std::uint32_t));
    return size_ - sizeof(std::uint32_t);
  }

 private:
  char* room_for(std::size_t bytes) {
    if (size_ + bytes > bytes_.size()) [[unlikely]]
      bytes_.resize(size_ + bytes + (size_ / 2));
    return at(size_);
  }

  void end_at(const char* end) noexcept { size_ = static_cast<std::size_t>(end - bytes_.data()); }

  std::string bytes_;
  std::size_t size_ = 0;
};

}  // namespace cellflow::detail::parquet_helper
