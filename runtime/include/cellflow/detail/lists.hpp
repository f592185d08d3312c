// Hides the type of a list behind the few calls that the scheduler's loops make: reading an item and folding a
// range.
#pragma once

#include <cellflow/collected.hpp>
#include <cellflow/detail/take.hpp>
#include <cellflow/detail/tile.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <type_traits>
#include <vector>

namespace cellflow::detail {

template <class L>
concept Indexable = requires(const L& list, std::size_t index) {
  typename L::value_type;
  { list.size() } -> std::convertible_to<std::size_t>;
  { list[index] } -> std::convertible_to<const typename L::value_type&>;
};

template <class L>
concept Iterable = std::same_as<L, Value> || Indexable<L>;

template <class L>
using ListOf = std::conditional_t<std::same_as<L, Value>, List, L>;
template <class L>
using ItemOf = std::remove_cv_t<typename ListOf<L>::value_type>;

// Returns a Value that points at `object` inside `list`, and keeps the list alive. `previous` is null or an earlier
// item of the same list. If nothing else holds `previous`, it is reused, so that iterating allocates nothing and
// changes no reference count.
Value borrow_item(const Value& list, Tag tag, const Type* type, const void* object, Value previous);

template <class Item>
Value item_value([[maybe_unused]] const Value& list, const Item& item, [[maybe_unused]] Value&& previous) {
  if constexpr (Inline<Item> || std::same_as<Item, Value>) {
    return wrap<Item>(item);
  } else {
    return borrow_item(list, box_tag<Item>, &type_of<Item>, std::addressof(item), std::move(previous));
  }
}

// A number type that a Value stores with the same bytes, so a loop can copy it into or out of a vector without a call.
template <class T>
concept Word = std::same_as<T, std::int64_t> || std::same_as<T, double>;

// The raw items of a vector of Words.
struct Words {
  const std::byte* first = nullptr;  // null unless the list is a vector of Words
  Tag tag = Tag::null;
};

template <class L>
Words words_of([[maybe_unused]] const Value& list) noexcept {
  using Item = ItemOf<L>;
  if constexpr (Word<Item> && std::same_as<L, std::vector<Item>>) {
    return {std::as_bytes(std::span(read<L>(list))).data(), std::same_as<Item, double> ? Tag::real : Tag::integer};
  } else {
    return {};
  }
}

// The functions with which a tile reads a list of one C++ type. They are null if a Datum cannot stand for its items.
struct TileListReader {
  std::size_t (*size)(const void* list) = nullptr;

  // Copies the items from `first` on, until `out` is full.
  void (*copy)(const void* list, std::size_t first, std::span<Datum> out) = nullptr;
};

template <Iterable L>
constexpr TileListReader tile_list_reader() {
  using Item = ItemOf<L>;
  // A tile reads items ahead of their turn. That is safe with a vector, whose operator[] cannot throw or have effects.
  if constexpr (std::same_as<Item, Value> || !std::same_as<L, std::vector<Item>>) {
    return {};
  } else {
    return {[](const void* list) -> std::size_t { return static_cast<const L*>(list)->size(); },
            [](const void* list, std::size_t first, std::span<Datum> out) {
              auto item = static_cast<const L*>(list)->begin() + static_cast<std::ptrdiff_t>(first);
#pragma GCC unroll 4
              for (Datum& datum : out) {
                if constexpr (Inline<Item>) {
                  datum = datum_of<Item>(*item);
                } else {
                  datum = Datum::pointing_at(Datum::Kind::object, std::addressof(*item));
                }
                ++item;
              }
            }};
  }
}

using ReadItem = Value (*)(const Value& list, std::size_t index, Value&& previous);

// Returns the function that moves an item out of a list that nothing else holds, or null if that would save nothing.
template <Iterable L>
constexpr ReadItem item_mover() {
  using Item = ItemOf<L>;
  if constexpr (std::same_as<L, std::vector<Item>> && !Inline<Item> && std::is_move_constructible_v<Item>) {
    return [](const Value& list, std::size_t index, Value&& /*previous*/) {
      return wrap<Item>(moved_out(read<L>(list)[index]));
    };
  } else {
    return nullptr;
  }
}

// The functions that read a list of one C++ type out of a Value.
struct ListReader {
  std::size_t (*size)(const Value& list);  // throws if the value is not a list
  ReadItem item;
  Words (*words)(const Value& list) noexcept;
  TileListReader tile;
  ReadItem move_item = nullptr;
};

template <Iterable L>
inline constexpr ListReader list_reader{
    [](const Value& list) -> std::size_t {
      if constexpr (std::same_as<L, Value>) {
        return list.as_list().size();
      } else {
        return read<L>(list).size();
      }
    },
    [](const Value& list, std::size_t index, [[maybe_unused]] Value&& previous) -> Value {
      using Item = ItemOf<L>;
      const ListOf<L>& items = read<ListOf<L>>(list);
      if constexpr (std::is_reference_v<decltype(items[index])>) {
        return item_value<Item>(list, items[index], std::move(previous));
      } else {
        return wrap<Item>(items[index]);
      }
    },
    words_of<L>, tile_list_reader<L>(), item_mover<L>()};

// Reads the items of a list for update_each(). For a Collected, `item` gives an item's value, or nothing if it failed.
struct UpdateItems {
  const std::type_info* type;
  std::size_t (*size)(const Value& list);
  std::optional<Value> (*item)(const Value& list, std::size_t index);
};

template <Iterable L>
inline constexpr UpdateItems update_items{
    &typeid(ItemOf<L>), list_reader<L>.size,
    [](const Value& list, std::size_t index) { return std::optional(list_reader<L>.item(list, index, {})); }};

template <class T>
inline constexpr UpdateItems update_items<Collected<T>>{
    &typeid(T), list_reader<Collected<T>>.size, [](const Value& list, std::size_t index) {
      const Outcome<T>& outcome = read<Collected<T>>(list)[index];
      return outcome.ok() ? std::optional(item_value<T>(list, outcome.value(), {})) : std::nullopt;
    }};

// Hides the item type and the function of a reduce node.
class Reducer {
 public:
  Reducer() = default;
  Reducer(const Reducer&) = delete;
  Reducer& operator=(const Reducer&) = delete;
  virtual ~Reducer() = default;

  // Folds the items [begin, end) from the left. The range must not be empty.
  virtual Value fold(const Value& list, std::size_t begin, std::size_t end) const = 0;

  // Folds the groups' results onto `start`, from the left.
  virtual Value combine(const Value& start, std::span<const Value> groups) const = 0;
};

template <class L, class F>
class BoundReducer final : public Reducer {
  using T = ItemOf<L>;

 public:
  explicit BoundReducer(F function) : function_(std::move(function)) {}

  Value fold(const Value& list, std::size_t begin, std::size_t end) const override {
    const ListOf<L>& items = read<ListOf<L>>(list);
    T total = items[begin];
    for (std::size_t i = begin + 1; i < end; ++i) add(total, items[i]);
    return wrap<T>(std::move(total));
  }

  Value combine(const Value& start, std::span<const Value> groups) const override {
    T total = read<T>(start);
    for (const Value& group : groups) add(total, read<T>(group));
    return wrap<T>(std::move(total));
  }

 private:
  // The cast makes a temporary, which is needed because the function may return a reference to its first argument.
  void add(T& total, const T& item) const { total = static_cast<T>(std::invoke(function_, std::move(total), item)); }

  F function_;
};

}  // namespace cellflow::detail
