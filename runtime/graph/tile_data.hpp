// Helpers for the code that works on tiles: sets of rows, and the Datums of a graph whose variables are Values.
#pragma once

#include <algorithm>
#include <array>
#include <cellflow/detail/tile.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>

#include "runtime/graph/tile_memory.hpp"
#include "state/encoding/expression_values.hpp"
#include "state/encoding/short_text.hpp"

namespace cellflow::detail {

// A set of rows, in rising order.
class RowSet {
 public:
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): only the first size_ rows are ever read
  RowSet() noexcept {}  // NOLINT(modernize-use-equals-default): a defaulted constructor may fill rows_ with zeros

  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): as above
  explicit RowSet(Rows rows) noexcept : size_(rows.size()) { std::ranges::copy(rows, rows_.begin()); }

  // Keeps those of `rows` for which `wanted` is true. `rows` may be this set itself. The loop has no branch, which
  // the processor would often guess wrongly.
  template <class Wanted>
  void select(Rows rows, Wanted wanted) {
    std::size_t size = 0;
    for (const TileRow row : rows) {
      rows_[size] = row;
      size += wanted(row) ? 1U : 0U;
    }
    size_ = size;
  }

  void clear() noexcept { size_ = 0; }
  bool empty() const noexcept { return size_ == 0; }
  operator Rows() const noexcept { return {rows_.data(), size_}; }

 private:
  std::array<TileRow, most_tile_rows> rows_;
  std::size_t size_ = 0;
};

// Code that follows lists and maps to this depth throws TileOverBudget. Deeper values are left to the code for Values,
// which has limits and messages of its own.
inline constexpr std::size_t deepest_datum = 64;

// Returns the rows 0 to count - 1.
Rows first_rows(std::size_t count) noexcept;

inline Datum timestamp_datum(Timestamp time) noexcept {
  const std::int64_t microseconds = (time.seconds * 1'000'000) + (time.nanoseconds / 1000);
  return {static_cast<std::uint64_t>(microseconds), static_cast<std::uint32_t>(time.nanoseconds % 1000),
          Datum::Kind::timestamp};
}

inline Timestamp timestamp_in(const Datum& datum) noexcept {
  const std::int64_t seconds = (datum.integer() / 1'000'000) - (datum.integer() % 1'000'000 < 0 ? 1 : 0);
  return {seconds, ((datum.integer() - (seconds * 1'000'000)) * 1000) + datum.size};
}

// The part of plain_datum() for a Value that holds an object.
Datum object_datum(const Value& value) noexcept;

// Returns a Datum for a value of an expression. It refers to `value` if that is a string, a list, a map, an optional or
// a very large integer.
inline Datum plain_datum(const Value& value) noexcept {
  switch (ValueAccess::tag(value)) {
    case Tag::short_string:
    case Tag::string: {
      const std::string_view text = value.as_string();
      return text.size() <= UINT32_MAX ? Datum::of_text(text) : Datum::holding(value);
    }
    case Tag::big_unsigned: return Datum::pointing_at(Datum::Kind::value, &value);
    case Tag::object: return object_datum(value);
    default: return Datum::holding(value);
  }
}

// As plain_datum(), for a value that the tile must keep alive.
Datum kept_datum(Value value, TileMemory& memory);

// Copies a Datum into a Value. The Datum must not be a mark or an `object`, nor hold one. Lists can share their items,
// so the copy may be far larger than the Datum, and is counted against the budget of `memory`.
Value value_of(const Datum& datum, TileMemory& memory, std::size_t depth = 0);

// Returns the first `count` Datums of a list or a map whose memory the caller has itself taken from the tile.
inline std::span<Datum> own_items(const Datum& container, std::size_t count) noexcept {
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): the caller has allocated the items as changeable
  return {const_cast<Datum*>(container.address<Datum>()), count};
}

// Returns what an optional holds, `if_empty` if it holds nothing, and unknown if the Datum is not an optional.
inline Datum content_of(const Datum& optional, const Datum& if_empty) noexcept {
  if (optional.kind == Datum::Kind::optional) return optional.size != 0 ? optional.items()[0] : if_empty;
  const auto* held = optional.kind == Datum::Kind::value ? object_in<OptionalValue>(optional.value()) : nullptr;
  if (held == nullptr) return Datum::unknown();
  return held->value ? plain_datum(*held->value) : if_empty;
}

// Returns a Datum as it is written: an optional stands for what it holds, or for null.
inline Datum without_optionals(Datum datum) noexcept {
  for (Datum content = content_of(datum, {}); !content.is_mark(); content = content_of(datum, {})) datum = content;
  return datum;
}

// The items of a list, whichever way the Datum holds them.
class ListItems {
 public:
  ListItems() noexcept = default;

  // Returns nullopt unless the Datum is a list.
  static std::optional<ListItems> of(const Datum& list) noexcept {
    if (list.kind == Datum::Kind::list) return ListItems(list.address<Datum>(), nullptr, list.size);
    if (list.kind != Datum::Kind::value || ValueAccess::tag(list.value()) != Tag::list) return std::nullopt;
    const List& values = read<List>(list.value());
    return ListItems(nullptr, values.data(), values.size());
  }

  std::size_t size() const noexcept { return size_; }

  Datum operator[](std::size_t index) const noexcept {
    return values_ == nullptr ? datums_[index] : plain_datum(values_[index]);
  }

 private:
  ListItems(const Datum* datums, const Value* values, std::size_t size) noexcept
      : datums_(datums), values_(values), size_(size) {}

  const Datum* datums_ = nullptr;
  const Value* values_ = nullptr;
  std::size_t size_ = 0;
};

// The same for the entries of a map.
class MapEntries {
 public:
  // Returns nullopt unless the Datum is a map.
  static std::optional<MapEntries> of(const Datum& map) noexcept {
    if (map.kind == Datum::Kind::map) return MapEntries(map.address<Datum>(), nullptr, map.size);
    if (map.kind != Datum::Kind::value || ValueAccess::tag(map.value()) != Tag::map) return std::nullopt;
    const Map& entries = read<Map>(map.value());
    return MapEntries(nullptr, std::to_address(entries.begin()), entries.size());
  }

  std::size_t size() const noexcept { return size_; }

  std::string_view key(std::size_t index) const noexcept {
    return entries_ == nullptr ? datums_[2 * index].text() : std::string_view(entries_[index].first);
  }

  Datum item(std::size_t index) const noexcept {
    return entries_ == nullptr ? datums_[(2 * index) + 1] : plain_datum(entries_[index].second);
  }

 private:
  MapEntries(const Datum* datums, const Map::Entry* entries, std::size_t size) noexcept
      : datums_(datums), entries_(entries), size_(size) {}

  const Datum* datums_;
  const Map::Entry* entries_;
  std::size_t size_;
};

}  // namespace cellflow::detail
