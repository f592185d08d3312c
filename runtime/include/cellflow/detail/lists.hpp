// Hides the type of a list behind the few calls that the scheduler's loops make: reading an item, storing a result and
// folding a range.
#pragma once

#include <cellflow/collected.hpp>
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

// The functions that read a list of one C++ type out of a Value.
struct ListReader {
  std::size_t (*size)(const Value& list);  // throws if the value is not a list
  Value (*item)(const Value& list, std::size_t index, Value&& previous);
  Words (*words)(const Value& list) noexcept;
  TileListReader tile;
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
    words_of<L>, tile_list_reader<L>()};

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

[[noreturn]] void throw_not_copyable(const std::type_info& type);

// Returns the T in `value`. The T is moved out if `value` is the last reference to it, and copied otherwise.
template <class T>
T take(Value&& value) {
  if constexpr (Inline<T>) {
    return read<T>(value);
  } else if constexpr (std::same_as<T, Value>) {
    return std::move(value);
  } else {
    const Box& box = *ValueAccess::box(value);
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): an OwningBox's object is not itself const
    if (box.owns_object() && box.unique()) return std::move(const_cast<T&>(read<T>(value)));
    if constexpr (copyable<T>()) {
      return read<T>(value);
    } else {
      throw_not_copyable(typeid(T));
    }
  }
}

// Gathers one result from each iteration of a loop.
//
// Threads: any number may call put() and put_failure() at once, with different indices. No call may overlap a call of
//          one of the other methods.
class ListWriter {
 public:
  ListWriter() = default;
  ListWriter(const ListWriter&) = delete;
  ListWriter& operator=(const ListWriter&) = delete;
  virtual ~ListWriter() = default;

  virtual void resize(std::size_t size) = 0;
  virtual void put(std::size_t index, Value&& value) = 0;

  // Returns the storage into which Words may be written without put(), or null if there is none. Call resize() first.
  virtual std::byte* words() noexcept { return nullptr; }

  // If each item of this list is itself a vector of numbers, put_numbers() can make it straight from a tile's Datums.
  virtual bool takes_numbers() const noexcept { return false; }
  virtual void put_numbers(std::size_t /*index*/, std::span<const Datum> /*numbers*/) {}

  // Returns false if this kind of list cannot hold a failure.
  virtual bool put_failure(std::size_t /*index*/, const Failure& /*failure*/) { return false; }

  // finish() and discard() both leave the writer empty, ready for the loop's next execution.
  virtual Value finish() = 0;
  virtual void discard() noexcept = 0;
};

using MakeListWriter = std::unique_ptr<ListWriter> (*)();

template <class Writer>
std::unique_ptr<ListWriter> make_list_writer() {
  return std::make_unique<Writer>();
}

// Keeps each item in an optional until the loop ends. It serves types that cannot be assigned into a full-sized vector
// from several threads.
template <class Item>
class StagingWriter : public ListWriter {
 public:
  void resize(std::size_t size) final { staged_.resize(size); }
  void discard() noexcept final { staged_ = decltype(staged_)(); }

 protected:
  std::optional<Item>& at(std::size_t index) noexcept { return staged_[index]; }

  std::vector<Item> take_all() {
    std::vector<Item> items;
    items.reserve(staged_.size());
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): a loop finishes only after every index was put
    for (std::optional<Item>& item : staged_) items.push_back(std::move(*item));
    discard();
    return items;
  }

 private:
  std::vector<std::optional<Item>> staged_;
};

template <class T>
class VectorWriter final : public StagingWriter<T> {
 public:
  void put(std::size_t index, Value&& value) override { this->at(index).emplace(take<T>(std::move(value))); }
  Value finish() override { return wrap<std::vector<T>>(this->take_all()); }
};

template <class T>
inline constexpr bool is_vector_of_numbers = false;
template <Inline Number>
inline constexpr bool is_vector_of_numbers<std::vector<Number>> = true;

// Writes straight into the resulting vector. It cannot serve bools, since a vector packs several of those into one
// word.
template <class T>
  requires(std::default_initializable<T> && std::is_move_assignable_v<T> && !std::same_as<T, bool>)
class VectorWriter<T> final : public ListWriter {
 public:
  void resize(std::size_t size) override { items_.resize(size); }
  void put(std::size_t index, Value&& value) override { items_[index] = take<T>(std::move(value)); }
  std::byte* words() noexcept override { return Word<T> ? reinterpret_cast<std::byte*>(items_.data()) : nullptr; }
  bool takes_numbers() const noexcept override { return is_vector_of_numbers<T>; }

  void put_numbers([[maybe_unused]] std::size_t index, [[maybe_unused]] std::span<const Datum> numbers) override {
    if constexpr (is_vector_of_numbers<T>) {
      T& item = items_[index];
      item.reserve(numbers.size());
      for (const Datum& number : numbers) item.push_back(read_datum<typename T::value_type>(number));
    }
  }

  Value finish() override { return wrap<std::vector<T>>(std::exchange(items_, {})); }
  void discard() noexcept override { items_ = std::vector<T>(); }

 private:
  std::vector<T> items_;
};

template <class T, class Outcomes = Collected<T>>
class OutcomeWriter final : public StagingWriter<Outcome<T>> {
 public:
  void put(std::size_t index, Value&& value) override { this->at(index).emplace(take<T>(std::move(value))); }

  bool put_failure(std::size_t index, const Failure& failure) override {
    this->at(index).emplace(Outcome<T>::failed(failure));
    return true;
  }

  Value finish() override { return wrap<Outcomes>(Outcomes(this->take_all())); }
};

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
