#pragma once

#include <cellflow/failure.hpp>
#include <cellflow/history.hpp>
#include <cellflow/memory.hpp>
#include <cellflow/state.hpp>
#include <cellflow/value.hpp>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <typeinfo>

namespace cellflow {

namespace detail {
struct ResultData;
}

// How a run ended, and what it wrote. It outlives its Runtime and its Plan.
//
// Threads: any number may read it at once.
class [[nodiscard]] Result {
 public:
  Result(Result&&) noexcept;
  Result& operator=(Result&&) noexcept;
  ~Result();

  RunStatus status() const noexcept;
  bool ok() const noexcept { return status() == RunStatus::ok; }

  // Of the run's failures, the first in declaration order. Null if ok().
  const Failure* error() const noexcept;

  // An output: numbers by value, and the rest borrowed from this Result. It converts as an input does. Throws the
  // Failure that left the output without a value, TypeError, or Error for an unknown name.
  template <class T>
  detail::Borrowed<T> get(std::string_view output) const& {
    const Value& value = raw(output);
    if constexpr (std::same_as<T, Value>) {
      return value;
    } else if constexpr (detail::Inline<T>) {
      return detail::read<T>(convert(output, value, detail::conform<T>));
    } else {
      const T* object = value.get_if<T>();
      return object != nullptr ? *object : detail::read<T>(convert_and_keep(output, typeid(T), detail::conform<T>));
    }
  }

  // From a temporary, a copy.
  template <class T>
  T get(std::string_view output) const&& {
    return get<T>(output);
  }

  // The memory after the run's last update. Throws the Failure that kept it from being made, or Error if the plan
  // uses none.
  Memory memory() const;

  // The nodes that wait for an answer, by context.
  const std::vector<Pause>& pauses() const noexcept;

  // What resume() knows the run by.
  const std::string& request_id() const { return state().request_id(); }

  // The cells that the run wrote. Writing to them now does not change what get() gives.
  State& state() noexcept;
  const State& state() const noexcept;

  // The run's id in the trace database, if it has a row there.
  std::optional<std::int64_t> run_id() const noexcept;

 private:
  friend class RunHandle;
  friend class Runtime;

  explicit Result(std::shared_ptr<detail::ResultData> data) noexcept;

  using Conform = Value (*)(const Value&);

  const Value& raw(std::string_view output) const;
  static Value convert(std::string_view output, const Value& value, Conform conform);
  const Value& convert_and_keep(std::string_view output, const std::type_info& type, Conform conform) const;

  std::shared_ptr<detail::ResultData> data_;
};

}  // namespace cellflow
