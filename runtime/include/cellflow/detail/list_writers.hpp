// Hides the type of the list that a loop makes.
#pragma once

#include <cellflow/collected.hpp>
#include <cellflow/detail/lists.hpp>
#include <cellflow/detail/take.hpp>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <type_traits>
#include <vector>

namespace cellflow::detail {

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

  // A filter calls this before finish(), with the list that it has iterated over.
  virtual void select_from(const Value& /*list*/) {}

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

// Is given a bool for each item of a list, and makes a list of the items for which that is true.
template <class L>
class FilterWriter final : public ListWriter {
  using T = ItemOf<L>;

 public:
  void resize(std::size_t size) override { is_kept_.resize(size); }
  void put(std::size_t index, Value&& value) override { is_kept_[index] = read<bool>(value) ? 1 : 0; }

  void select_from(const Value& list) override {
    const bool may_move = std::same_as<L, std::vector<T>> && is_sole_owner(list);
    const ListOf<L>& items = read<ListOf<L>>(list);
    for (std::size_t i = 0; i < is_kept_.size(); ++i) {
      if (is_kept_[i] != 0) kept_.push_back(moved_or_copied<T>(items[i], may_move));
    }
    is_kept_ = std::vector<char>();
  }

  Value finish() override { return wrap<std::vector<T>>(std::exchange(kept_, std::vector<T>())); }

  void discard() noexcept override {
    is_kept_ = std::vector<char>();
    kept_ = std::vector<T>();
  }

 private:
  std::vector<char> is_kept_;
  std::vector<T> kept_;
};

// Is given a list for each index, and joins them.
template <class L>
class FlatWriter final : public ListWriter {
  using T = ItemOf<L>;

 public:
  void resize(std::size_t size) override { lists_.resize(size); }

  void put(std::size_t index, Value&& value) override {
    list_reader<L>.size(value);  // It throws if a Value holds no list, and so fails this iteration.
    lists_[index] = std::move(value);
  }

  Value finish() override {
    std::size_t size = 0;
    for (const Value& list : lists_) size += list_reader<L>.size(list);
    std::vector<T> all;
    all.reserve(size);
    for (Value& list : lists_) {
      const bool may_move = std::same_as<L, std::vector<T>> && is_sole_owner(list);
      const ListOf<L>& items = read<ListOf<L>>(list);
      for (std::size_t i = 0; i < items.size(); ++i) all.push_back(moved_or_copied<T>(items[i], may_move));
      list = {};
    }
    discard();
    return wrap<std::vector<T>>(std::move(all));
  }

  void discard() noexcept override { lists_ = List(); }

 private:
  List lists_;
};

}  // namespace cellflow::detail
