// Stands in for the shipped atomic type. One thread runs at a time, and before each atomic operation a seeded choice
// says which one goes on. So a seed names an interleaving. It explores orders of operations, not weak memory.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <vector>

namespace interleaving {

void run(std::uint64_t seed, const std::vector<std::function<void()>>& threads);

// Does nothing outside run().
void maybe_switch();

}  // namespace interleaving

namespace cellflow::detail {

inline void let_others_run() noexcept { interleaving::maybe_switch(); }

template <class T>
class Atomic {
 public:
  Atomic() noexcept = default;
  Atomic(T value) noexcept : value_(value) {}

  T load(std::memory_order order) const noexcept { return after_switch().load(order); }
  void store(T value, std::memory_order order) noexcept { after_switch().store(value, order); }
  T exchange(T value, std::memory_order order) noexcept { return after_switch().exchange(value, order); }
  T fetch_add(T more, std::memory_order order) noexcept { return after_switch().fetch_add(more, order); }
  T fetch_sub(T less, std::memory_order order) noexcept { return after_switch().fetch_sub(less, order); }

  bool compare_exchange_strong(T& expected, T value, auto... orders) noexcept {
    return after_switch().compare_exchange_strong(expected, value, orders...);
  }
  bool compare_exchange_weak(T& expected, T value, auto... orders) noexcept {
    return compare_exchange_strong(expected, value, orders...);
  }

 private:
  std::atomic<T>& after_switch() const noexcept {
    interleaving::maybe_switch();
    return value_;
  }

  mutable std::atomic<T> value_{};
};

}  // namespace cellflow::detail
