// A tile is a few hundred iterations of a loop that run together, one node at a time. Each iteration is a row of the
// tile, and each variable is a column. This file has what a node's function needs in order to work on a tile.
#pragma once

#include <bit>
#include <cellflow/detail/atomic.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace cellflow::detail {

inline constexpr std::size_t most_tile_rows = 256;

// One variable's value in one row. It owns nothing: what it points to belongs to the tile's memory, to the plan, or to
// a frame around the loop.
struct Datum {
  // NOLINTNEXTLINE(performance-enum-size): with no padding, the size and the kind are stored as one word
  enum class Kind : std::uint32_t {
    null,
    boolean,
    integer,
    real,
    timestamp,  // microseconds since 1970, and `size` more nanoseconds
    time_span,  // nanoseconds
    text,       // `size` bytes
    list,       // `size` Datums
    map,        // `size` pairs of Datums, each a text key and its value
    optional,   // `size` Datums, which is 0 or 1
    value,      // a Value
    object,     // a C++ object of the variable's type

    // The kinds from here on are marks, which stand in place of a value.
    unknown,  // the tile cannot compute it, so the row must run again by itself
    failed,   // a Value that holds the Failure of this variable's node
    skipped,  // a predecessor has failed
  };

  static Datum of_bool(bool flag) noexcept { return {flag ? 1U : 0U, 0, Kind::boolean}; }
  static Datum of_int(std::int64_t number) noexcept { return {static_cast<std::uint64_t>(number), 0, Kind::integer}; }
  static Datum of_real(double number) noexcept { return {std::bit_cast<std::uint64_t>(number), 0, Kind::real}; }
  static Datum of_text(std::string_view text) noexcept { return pointing_at(Kind::text, text.data(), text.size()); }
  static Datum unknown() noexcept { return {0, 0, Kind::unknown}; }

  static Datum pointing_at(Kind kind, const void* address, std::size_t size = 0) noexcept {
    return {std::bit_cast<std::uintptr_t>(address), static_cast<std::uint32_t>(size), kind};
  }

  // Copies a null, a bool or a number, and refers to any other Value.
  static Datum holding(const Value& value) noexcept {
    switch (ValueAccess::tag(value)) {
      case Tag::null: return {};
      case Tag::boolean: return {ValueAccess::bits(value), 0, Kind::boolean};
      case Tag::integer:
      case Tag::big_unsigned: return {ValueAccess::bits(value), 0, Kind::integer};
      case Tag::real: return {ValueAccess::bits(value), 0, Kind::real};
      default: return pointing_at(Kind::value, &value);
    }
  }

  bool is_mark() const noexcept { return kind >= Kind::unknown; }

  // Each of these is for Datums of one kind, which the caller must have checked.
  bool boolean() const noexcept { return bits != 0; }
  std::int64_t integer() const noexcept { return static_cast<std::int64_t>(bits); }
  double real() const noexcept { return std::bit_cast<double>(bits); }
  std::string_view text() const noexcept { return {address<char>(), size}; }
  std::span<const Datum> items() const noexcept { return {address<Datum>(), size}; }
  std::span<const Datum> keys_and_values() const noexcept { return {address<Datum>(), std::size_t{2} * size}; }
  const Value& value() const noexcept { return *address<Value>(); }

  // Returns the C++ object of a Datum of the kind `object`, or of a `value` that holds one.
  const void* object() const noexcept {
    return kind == Kind::object ? address<void>() : ValueAccess::box(value())->object();
  }

  template <class T>
  const T* address() const noexcept {
    return std::bit_cast<const T*>(static_cast<std::uintptr_t>(bits));
  }

  std::uint64_t bits = 0;
  std::uint32_t size = 0;
  Kind kind = Kind::null;
};

// Makes the Datum of a number, a bool or an enum, or of an optional one.
template <Inline T>
Datum datum_of(const T& scalar) noexcept {
  if constexpr (is_optional<T>) {
    return scalar ? datum_of(*scalar) : Datum();
  } else if constexpr (std::same_as<T, bool>) {
    return Datum::of_bool(scalar);
  } else if constexpr (std::floating_point<T>) {
    return Datum::of_real(static_cast<double>(scalar));
  } else {
    return Datum::of_int(static_cast<std::int64_t>(scalar));
  }
}

// Reads a T without checking the type.
template <class T>
Borrowed<T> read_datum(const Datum& datum) noexcept {
  if constexpr (!Inline<T>) {
    return *static_cast<const T*>(datum.object());
  } else if constexpr (is_optional<T>) {
    return datum.kind == Datum::Kind::null ? T() : T(read_datum<typename T::value_type>(datum));
  } else if constexpr (std::floating_point<T>) {
    return static_cast<T>(datum.real());
  } else {
    return static_cast<T>(datum.bits);
  }
}

// The rows that a node is to work on, in rising order.
using TileRow = std::uint16_t;
using Rows = std::span<const TileRow>;

// Whether the rows follow each other without a gap, as they mostly do. A loop that counts through such rows is quicker
// than one that loads each number, since the processor knows sooner where the loop will store.
inline bool are_dense(Rows rows) noexcept {
  return !rows.empty() && std::size_t{rows.back()} - rows.front() + 1 == rows.size();
}

template <class Visit>
[[gnu::always_inline]] inline void for_each_row(Rows rows, Visit visit) {
  if (are_dense(rows)) {
    for (std::size_t row = rows.front(), end = row + rows.size(); row != end; ++row) visit(row);
  } else {
    for (const std::size_t row : rows) visit(row);
  }
}

// Reads one variable in any row.
class Column {
 public:
  Column() noexcept = default;
  explicit Column(const Datum* first_row) noexcept : first_(first_row) {}

  // Returns a column in which every row reads `datum`, as it does a constant or a variable from outside the loop.
  static Column repeating(const Datum& datum) noexcept {
    Column column(&datum);
    column.row_mask_ = 0;
    return column;
  }

  const Datum& operator[](std::size_t row) const noexcept { return first_[row & row_mask_]; }

  // The distance from one row to the next, which is 1 or 0.
  std::size_t step() const noexcept { return row_mask_ & 1U; }

  // Returns the column whose row 0 is `row` of this one.
  Column from(std::size_t row) const noexcept {
    Column rest = *this;
    rest.first_ = &(*this)[row];
    return rest;
  }

 private:
  const Datum* first_ = nullptr;
  std::size_t row_mask_ = SIZE_MAX;
};

class TileMemory;

// Says whether a function can work on a tile, and how.
enum class TileForm : std::uint8_t {
  none,
  once,  // a C++ function, which must never be called twice for one row
  pure,  // it has no effect, so it may answer Datum::unknown() and have the row run again
};

// One call of a function on a tile.
struct TileCall {
  // Relaxed, in both: the flags publish nothing, and may be seen one row late. Testing both at once leaves a
  // loop over rows with one branch fewer.
  bool is_stopped() const noexcept { return stop->load(std::memory_order_relaxed) != 0; }
  bool must_return() const noexcept {
    const unsigned either =
        stop->load(std::memory_order_relaxed) | (interrupt->load(std::memory_order_relaxed) ? 1U : 0U);
    return __builtin_expect(either, 0) != 0;
  }

  const Column* arguments;
  Datum* outputs;             // the first row of the first output
  std::size_t output_stride;  // the distance from one output's column to the next
  Rows rows;
  TileMemory* memory;
  const Atomic<std::uint8_t>* stop;
  const Atomic<bool>* interrupt;  // set when another thread could take over some of the rows

  // A function of the form `once` checks must_return() before each row, and lets exceptions through. In any case it
  // sets this member to the number of `rows` that have their output.
  std::size_t done = 0;
};

}  // namespace cellflow::detail
