// Stands in for the shipped atomic type, with the freedom that C++ gives a machine: a load may return any store that
// the thread's past does not rule out, and only a release that is acquired makes one thread's past another's.
#pragma once

#include <atomic>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "interleaving/scheduler.hpp"

namespace interleaving {

// Outside run() it is a plain word.
class Location {
 public:
  explicit Location(std::uint64_t value) noexcept : latest_(value) {}
  Location(const Location&) = delete;
  Location& operator=(const Location&) = delete;
  ~Location() { self_ = nullptr; }

  std::uint64_t load(std::memory_order order) noexcept;
  void store(std::uint64_t value, std::memory_order order) noexcept;
  std::uint64_t latest() const noexcept { return latest_; }

  // A read-modify-write is begin_update(), and then at once one of the other two.
  std::uint64_t begin_update() noexcept;
  void finish_update(std::uint64_t value, std::memory_order order) noexcept;
  void abandon_update(std::memory_order order) noexcept;

 private:
  struct Store {
    std::uint64_t value = 0;
    Clock released{};
    std::vector<Moment> seen{};  // when it was made, and when each thread first read it
    bool sequential = false;
  };

  bool begin() noexcept;  // whether this is inside run()
  static std::uint64_t read(Store& store, std::memory_order order);
  void append(std::uint64_t value, std::memory_order order, Clock released);

  const Location* self_ = this;
  std::uint64_t latest_;
  std::uint64_t run_ = 0;
  std::vector<Store> stores_;
};

}  // namespace interleaving

namespace cellflow::detail {

inline void let_others_run() noexcept { interleaving::give_way(); }

template <class T>
class Atomic {
  using Order = std::memory_order;

 public:
  Atomic(T value = {}) noexcept : location_(to_word(value)) {}

  T load(Order order) const noexcept { return from_word(location_.load(order)); }
  void store(T value, Order order) noexcept { location_.store(to_word(value), order); }

  // This is how the kernel reads a futex: it sees the last store, and orders nothing.
  T latest() const noexcept { return from_word(location_.latest()); }

  T exchange(T value, Order order) noexcept {
    return update([&](T /*old*/) { return value; }, order);
  }
  T fetch_add(T more, Order order) noexcept {
    return update([&](T old) { return old + more; }, order);
  }
  T fetch_sub(T less, Order order) noexcept {
    return update([&](T old) { return old - less; }, order);
  }
  T fetch_or(T bits, Order order) noexcept {
    return update([&](T old) { return old | bits; }, order);
  }

  bool compare_exchange_strong(T& expected, T value, Order success, Order failure) noexcept {
    const T found = from_word(location_.begin_update());
    const bool matches = found == expected;
    matches ? location_.finish_update(to_word(value), success) : location_.abandon_update(failure);
    if (!matches) expected = found;
    return matches;
  }
  bool compare_exchange_strong(T& expected, T value, Order order) noexcept {
    return compare_exchange_strong(expected, value, order, order);
  }
  bool compare_exchange_weak(T& expected, T value, auto... orders) noexcept {
    return compare_exchange_strong(expected, value, orders...);
  }

 private:
  static std::uint64_t to_word(T value) noexcept {
    if constexpr (std::is_pointer_v<T>)
      return reinterpret_cast<std::uintptr_t>(value);
    else
      return static_cast<std::uint64_t>(value);
  }

  static T from_word(std::uint64_t word) noexcept {
    if constexpr (std::is_pointer_v<T>)
      return reinterpret_cast<T>(word);
    else
      return static_cast<T>(word);
  }

  T update(auto change, Order order) noexcept {
    const T old = from_word(location_.begin_update());
    location_.finish_update(to_word(static_cast<T>(change(old))), order);
    return old;
  }

  mutable interleaving::Location location_;
};

}  // namespace cellflow::detail
