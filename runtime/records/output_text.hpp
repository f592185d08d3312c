#pragma once

#include <cellflow/detail/tile.hpp>
#include <cstddef>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>

namespace cellflow::detail {

inline constexpr std::size_t largest_result = std::size_t{1} << 30U;

struct CsvStyle {
  char separator = ',';

  // Unless `raw` is set, a string that a spreadsheet would treat as a formula gets a leading apostrophe.
  bool raw = false;
};

// A buffer into which values are written as JSON, as CSV or packed. A value that JSON cannot hold, such as NaN, is
// refused with an Error.
//
// Threads: one at a time.
class OutputText {
 public:
  // Empties the buffer. Writing much more than `limit` bytes of lists and maps will throw TileOverBudget.
  void reset(std::size_t limit = SIZE_MAX) noexcept;

  std::size_t size() const noexcept { return size_; }
  std::string_view text() const noexcept { return {buffer_.data(), size_}; }

  // Takes back a row that could not be written.
  void shorten_to(std::size_t size) noexcept {
    size_ = size;
    depth_ = 0;
    guarded_cells_ = 0;
  }

  // Returns how many fields of CSV have been given an apostrophe since the last call.
  std::size_t take_guarded_cells() noexcept { return std::exchange(guarded_cells_, 0); }

  void append(char byte) {
    *room_for(1) = byte;
    ++size_;
  }

  void append(std::string_view text) {
    if (!text.empty()) std::memcpy(room_for(text.size()), text.data(), text.size());
    size_ += text.size();
  }

  // Appends `before`, and then exactly what JsonWriter makes of the value.
  void append_json(std::string_view before, const Datum& value);

  // Appends the separator and the field in the given position of a row of `fields`. Null becomes an empty field, and a
  // list or a map is written as JSON.
  void append_csv(const Datum& value, std::size_t position, std::size_t fields, const CsvStyle& style);

  // Appends a packed value, in which an optional stands for what it holds. For Parquet, NaN and the infinities
  // pass, and a duration becomes text.
  void append_packed(const Datum& value, bool for_parquet);

  // Replaces bytes that have been appended.
  char* at(std::size_t offset) noexcept { return buffer_.data() + offset; }

 private:
  char* room_for(std::size_t bytes) {
    if (size_ + bytes > buffer_.size()) [[unlikely]]
      grow(bytes);
    return buffer_.data() + size_;
  }

  [[gnu::noinline]] void grow(std::size_t bytes) { buffer_.resize(size_ + bytes + (buffer_.size() / 2)); }
  void end_at(const char* end) noexcept { size_ = static_cast<std::size_t>(end - buffer_.data()); }

  void append_other_json(const Datum& value);
  void append_string(std::string_view text);
  void append_container(const Datum& container);
  void append_through_writer(const Value& value);
  void append_other_csv(const Datum& given, std::size_t fields, const CsvStyle& style);
  void append_packed_container(const Datum& container, bool for_parquet);
  void append_other_packed(const Datum& given, bool for_parquet);
  void quote_if_needed(std::size_t start, char separator);

  std::string buffer_;
  std::size_t size_ = 0;
  std::size_t limit_ = SIZE_MAX;
  std::size_t depth_ = 0;  // how many lists and maps are open
  std::size_t guarded_cells_ = 0;
  std::string scratch_;
};

// Returns the packed form of a value. A string by itself, such as a path, need not be UTF-8.
std::string packed(const Value& value);

}  // namespace cellflow::detail
