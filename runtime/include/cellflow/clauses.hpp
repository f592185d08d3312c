// The small words that loops and branches are written with. Graph shows each in use.
#pragma once

#include <cellflow/detail/storage.hpp>
#include <cellflow/ref.hpp>
#include <cstddef>
#include <cstdint>
#include <tuple>
#include <type_traits>
#include <utility>

namespace cellflow {

struct MapOptions {
  // The most iterations in flight at once, for each execution of the map. 0 means no limit but the threads; or, for
  // a body that waits, 16,384 for all such maps of a run.
  std::size_t concurrency = 0;
};

struct WhileOptions {
  // The loop fails if its condition still holds after this many iterations...
  std::uint64_t max_iterations = 10'000;
  // ...unless that is a normal end.
  bool stop_at_max = false;
};

namespace detail {

template <class... Lists>
struct Zip {
  std::tuple<Ref<Lists>...> lists;
};

template <class Yield, class... Values>
struct CarryAndYield {
  std::tuple<Values...> values;
  Yield yielded;
};

template <class... Values>
struct Carry {
  // Also collects a value from each iteration, into a list.
  template <class Yield>
  CarryAndYield<Stored<Yield>, Values...> yield(Yield&& value) const {
    return {values, Stored<Yield>(std::forward<Yield>(value))};
  }

  std::tuple<Values...> values;
};

struct Always {};

template <class Condition, class Body>
struct Arm {
  static constexpr bool is_otherwise = std::is_same_v<Condition, Always>;

  Condition condition;
  Body body;
};

}  // namespace detail

// Lists to walk side by side. The loop fails if their lengths differ.
template <class First, class... Others>
detail::Zip<First, Others...> zip(Ref<First> first, Ref<Others>... others) {
  return {{std::move(first), std::move(others)...}};
}

// The values that a sequential loop starts from, or that its body passes on. Each is a Ref or a constant.
template <class... Values>
detail::Carry<detail::Stored<Values>...> carry(Values&&... values) {
  return {{detail::Stored<Values>(std::forward<Values>(values))...}};
}

// An arm of a branch. `condition` is a Ref<bool>; or a function that builds one, whose nodes then run only if no
// earlier arm was taken.
template <class Condition, class Body>
detail::Arm<Condition, Body> when(Condition condition, Body body) {
  return {std::move(condition), std::move(body)};
}

// The last arm of a branch, taken if no other is.
template <class Body>
detail::Arm<detail::Always, Body> otherwise(Body body) {
  return {{}, std::move(body)};
}

}  // namespace cellflow
