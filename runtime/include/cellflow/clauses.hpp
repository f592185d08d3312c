// The options and clauses with which loops and branches are written. The comments in Graph show each one in use.
#pragma once

#include <cellflow/detail/storage.hpp>
#include <cellflow/duration.hpp>
#include <cellflow/ref.hpp>
#include <cstddef>
#include <cstdint>
#include <tuple>
#include <type_traits>
#include <utility>

namespace cellflow {

struct MapOptions {
  // The most iterations in flight at once, for each execution of the map. With 0, only the number of threads limits the
  // iterations, unless the body can wait. All maps of a run that have 0 and a waiting body share a limit of 16,384.
  std::size_t concurrency = 0;
};

struct WhileOptions {
  // The loop fails if its condition still holds after this many iterations.
  std::uint64_t max_iterations = 10'000;
  // If this is set, reaching `max_iterations` ends the loop normally, and is not a failure.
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

template <class Body>
struct Delayed {
  Duration delay;
  Body body;
};

struct Itself {
  std::uint32_t max_depth;
};

}  // namespace detail

// Makes a loop iterate over several lists side by side. The loop fails if their lengths differ.
template <class First, class... Others>
detail::Zip<First, Others...> zip(Ref<First> first, Ref<Others>... others) {
  return {{std::move(first), std::move(others)...}};
}

// The values that a sequential loop starts from, or that its body passes on. Each is a Ref or a constant.
template <class... Values>
detail::Carry<detail::Stored<Values>...> carry(Values&&... values) {
  return {{detail::Stored<Values>(std::forward<Values>(values))...}};
}

// Makes an arm of a branch. `condition` is a Ref<bool>, or a function that builds one. The nodes that such a function
// declares run only if no earlier arm was taken.
template <class Condition, class Body>
detail::Arm<Condition, Body> when(Condition condition, Body body) {
  return {std::move(condition), std::move(body)};
}

// Makes the last arm of a branch, which is taken if no other arm is.
template <class Body>
detail::Arm<detail::Always, Body> otherwise(Body body) {
  return {{}, std::move(body)};
}

// Makes an arm of a race that starts after `delay`, or as soon as every arm before it has failed.
template <class Body>
detail::Delayed<Body> delayed(Duration delay, Body body) {
  return {delay, std::move(body)};
}

// Stands for the graph's own plan in Graph::call(). A recursion fails as a whole if it would go deeper than `max_depth`
// calls, which can be up to 3,000.
inline detail::Itself itself(std::uint32_t max_depth = 1000) noexcept { return {max_depth}; }

}  // namespace cellflow
