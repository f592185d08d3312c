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

// Says how a run ended, and holds what the run wrote. A Result may outlive its Runtime and its Plan.
//
// Threads: any number may read it at once.
class [[nodiscard]] Result {
 public:
  Result(Result&&) noexcept;
  Result& operator=(Result&&) noexcept;
  ~Result();

  RunStatus status() const noexcept;
  bool ok() const noexcept { return status() == RunStatus::ok; }

  // Returns the run's first failure in declaration order, or null if ok().
  const Failure* error() const noexcept;

  // Returns an output, converted to T by the rules for inputs. A number is returned by value, and anything else is
  // borrowed from this Result. Throws the Failure that left the output without a value, TypeError if the value does not
  // convert, or Error if the name is unknown.
  template <class T>
  detail::Borrowed<T> get(std::string_view output) const& {
    const Value& value = raw(output);
    if constexpr (std::same_as<T, Value>) {
      return value;
    } else if constexpr (detail::Inline<T>) {
      try {
        return detail::convert<T>(value);
      } catch (const TypeError& error) {
        throw_for_output(output, error);
      }
    } else {
      const T* object = value.get_if<T>();
      return object != nullptr ? *object : detail::read<T>(convert_and_keep(output, typeid(T), detail::conform<T>));
    }
  }

  // A temporary Result returns a copy, since nothing could be borrowed from it.
  template <class T>
  T get(std::string_view output) const&& {
    return get<T>(output);
  }

  // Returns the memory after the run's last update. Throws the Failure that prevented that update, or Error if the plan
  // uses no memory.
  Memory memory() const;

  // Returns the nodes that wait for an answer, sorted by context.
  const std::vector<Pause>& pauses() const noexcept;

  // Returns the time at which a paused run goes on by itself, because a sleep ends or a pause expires.
  std::optional<Time> wakes_at() const noexcept;

  // Returns the id by which resume() finds the run.
  const std::string& request_id() const { return state().request_id(); }

  // Returns the cells that the run wrote. Writing to them now does not change what get() returns.
  State& state() noexcept;
  const State& state() const noexcept;

  // Returns the run's id in the trace database, if the run has a row there.
  std::optional<std::int64_t> run_id() const noexcept;

 private:
  friend class RunHandle;
  friend class Runtime;

  explicit Result(std::shared_ptr<detail::ResultData> data) noexcept;

  using Conform = Value (*)(const Value&);

  const Value& raw(std::string_view output) const;
  [[noreturn]] static void throw_for_output(std::string_view output, const TypeError& error);
  const Value& convert_and_keep(std::string_view output, const std::type_info& type, Conform conform) const;

  std::shared_ptr<detail::ResultData> data_;
};

}  // namespace cellflow
