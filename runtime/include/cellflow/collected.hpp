#pragma once

#include <algorithm>
#include <cellflow/failure.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

namespace cellflow {

// The value of one iteration, or the Failure that left it without one.
template <class T>
class Outcome {
 public:
  using value_type = T;

  explicit Outcome(T value) : value_(std::move(value)) {}
  static Outcome failed(const Failure& failure) { return {std::nullopt, failure}; }

  bool ok() const noexcept { return value_.has_value(); }

  // Throws the Failure if there is no value.
  const T& value() const {
    if (!value_) throw Failure(*error());
    return *value_;
  }

  // Returns the Failure, or null if ok().
  const Failure* error() const noexcept { return failure_.get_if<Failure>(); }

 private:
  Outcome(std::nullopt_t /*no value*/, const Failure& failure) : failure_(Value::of(failure)) {}

  std::optional<T> value_;
  Value failure_;
};

// The result of Graph::map_collect(): one Outcome for each item, in order. A map or loop can iterate it like a vector.
template <class T>
class Collected {
 public:
  using value_type = Outcome<T>;

  Collected() = default;
  explicit Collected(std::vector<Outcome<T>> outcomes)
      : outcomes_(std::move(outcomes)),
        successes_(static_cast<std::size_t>(std::ranges::count_if(outcomes_, &Outcome<T>::ok))) {}

  std::size_t success_count() const noexcept { return successes_; }
  std::size_t failure_count() const noexcept { return size() - successes_; }

  std::size_t size() const noexcept { return outcomes_.size(); }
  const Outcome<T>& operator[](std::size_t index) const noexcept { return outcomes_[index]; }
  auto begin() const noexcept { return outcomes_.begin(); }
  auto end() const noexcept { return outcomes_.end(); }

 private:
  std::vector<Outcome<T>> outcomes_;
  std::size_t successes_ = 0;
};

// As data, an Outcome is {"value": v} or {"error": text, "node": ..., "context": ..., "message": ...}.
template <detail::Encodable T>
struct Codec<Outcome<T>> {
  static Value encode(const Outcome<T>& outcome) {
    if (outcome.ok()) return Map{{"value", detail::encode(outcome.value())}};
    const Failure& failure = *outcome.error();
    return Map{{"error", failure.what()},
               {"node", failure.node()},
               {"context", failure.context().to_string()},
               {"message", failure.message()}};
  }

  static Outcome<T> decode(const Value& value)
    requires detail::Decodable<T>
  {
    if (const Value* held = value.as_map().find("value")) return Outcome<T>(held->as<T>());
    const auto text = [&](std::string_view key) { return value.at(key).as<std::string>(); };
    return Outcome<T>::failed(Failure(text("node"), text("context"), text("message")));
  }
};

template <detail::Encodable T>
struct Codec<Collected<T>> : detail::SequenceEncoder<Collected<T>> {
  static Collected<T> decode(const Value& value)
    requires detail::Decodable<T>
  {
    return Collected<T>(value.as<std::vector<Outcome<T>>>());
  }
};

}  // namespace cellflow
