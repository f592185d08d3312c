#pragma once

#include <cellflow/detail/function.hpp>
#include <chrono>
#include <concepts>
#include <exception>
#include <memory>
#include <stop_token>
#include <string>
#include <type_traits>
#include <utility>

namespace cellflow {
namespace detail {

class Pending;
struct RequestSettings;

// All of a Completion that does not depend on its type.
class CompletionBase {
 public:
  // Each of these fails the attempt.
  bool fail(std::exception_ptr error) const noexcept;
  bool fail(const std::string& message) const;
  bool fail(const std::derived_from<std::exception> auto& error) const noexcept {
    return fail(std::make_exception_ptr(error));
  }

  // Returns the attempt's NodeContext. Unlike that of any other node, it may be used from any thread, for as long as a
  // Completion lives.
  NodeContext& node_context() const noexcept;

  // Stop is requested when the attempt times out or its run is stopped. Nothing waits for the attempt after that.
  const std::stop_token& stop_token() const noexcept { return node_context().stop_token(); }

 protected:
  explicit CompletionBase(NodeContext& context) noexcept;

  // There is no move, so no Completion is ever empty.
  CompletionBase(const CompletionBase&) = default;
  CompletionBase& operator=(const CompletionBase&) = default;
  ~CompletionBase() = default;

  // Takes the values of the node's outputs.
  bool succeed(Slot* outputs) const noexcept;

  // These two are for a node whose function keeps its own time. The timeout is zero if the node has none.
  std::chrono::nanoseconds timeout() const noexcept;
  void time_out() const noexcept;

  // Whether the loop around the node has failed, so that the attempt may as well be abandoned.
  bool is_unwanted() const noexcept;
  void abandon() const noexcept;

  static RequestSettings request_settings_of(const NodeContext& context);

 private:
  template <class T, class F, class... Ts>
  friend class AsyncFunction;

  static const Value& keep_for_attempt(Value taken, const NodeContext& context);

  std::shared_ptr<Pending> pending_;
};

template <class T, class F, class... Ts>
class AsyncFunction;

}  // namespace detail

// How one attempt at an asynchronous node ends: call it with the value, or call fail(). Copies share the attempt, and
// keep its inputs alive. If the last copy is destroyed before any was called, the attempt fails.
//
// Each call returns whether it ended the attempt. One that comes second, after a timeout or a cancel, or after the
// Runtime is gone, returns false and changes nothing.
//
// Threads: any number may call anything at once. No call waits, or runs a node.
template <class T = void>
class Completion : public detail::CompletionBase {
 public:
  bool operator()() const noexcept
    requires std::is_void_v<T>
  {
    detail::Slot output;
    return succeed(&output);
  }

  bool operator()(std::conditional_t<std::is_void_v<T>, std::nullptr_t, T> value) const noexcept
    requires(!std::is_void_v<T>)
  {
    std::array<detail::Slot, detail::output_count<T>> outputs;
    try {
      detail::publish_result(std::move(value), outputs.data(), node_context());
    } catch (...) {
      return fail(std::current_exception());
    }
    return succeed(outputs.data());
  }

  // A number converts as an input does: one that does not fit fails the attempt.
  template <class Number>
    requires(std::is_arithmetic_v<T> && std::is_arithmetic_v<Number> && !detail::loses_nothing<Number, T>())
  bool operator()(Number number) const noexcept {
    try {
      return (*this)(Value::of(number).template as<T>());
    } catch (...) {
      return fail(std::current_exception());
    }
  }

 private:
  template <class, class, class...>
  friend class detail::AsyncFunction;

  explicit Completion(NodeContext& context) noexcept : CompletionBase(context) {}
};

namespace detail {

template <class T, class F, class... Ts>
concept StartsWithoutContext = std::is_invocable_v<const F&, Completion<T>, Passed<Ts>...>;

template <class T, class F, class... Ts>
constexpr bool check_async_function() {
  constexpr bool plain = StartsWithoutContext<T, F, Ts...>;
  constexpr bool callable = plain || std::is_invocable_v<const F&, NodeContext&, Completion<T>, Passed<Ts>...>;
  static_assert(callable,
                "cellflow: an asynchronous node's function is const-callable, and takes an optional NodeContext&, a "
                "Completion<T>, and then one parameter for each Ref");
  static_assert(
      plain ? narrows_nothing<F, Completion<T>, Ts...>() : narrows_nothing<F, NodeContext, Completion<T>, Ts...>(),
      "cellflow: a parameter of this function cannot hold every value of its Ref's number type");
  return callable;
}

// The function of an asynchronous node. It publishes nothing, since the outputs come through the Completion.
template <class T, class F, class... Ts>
class AsyncFunction final : public Function {
 public:
  explicit AsyncFunction(F function) : function_(std::move(function)) {}

  void call(const Operand* arguments, Levels levels, Slot* /*outputs*/, NodeContext& context) const override {
    start(arguments, levels, context, std::index_sequence_for<Ts...>());
  }

 private:
  // An input that is taken must outlive the call too, as one that is borrowed does.
  template <class U>
  static decltype(auto) pass_and_keep(const Operand& argument, Levels levels, NodeContext& context) {
    using Plain = std::remove_reference_t<U>;
    if constexpr (std::is_reference_v<U> && !Inline<Plain>) {
      const Value& kept = CompletionBase::keep_for_attempt(wrap<Plain>(pass<U>(argument, levels, context)), context);
      return moved_out(read<Plain>(kept));
    } else {
      return pass<U>(argument, levels, context);
    }
  }

  template <std::size_t... I>
  void start([[maybe_unused]] const Operand* arguments, [[maybe_unused]] Levels levels, NodeContext& context,
             std::index_sequence<I...> /*all*/) const {
    if constexpr (StartsWithoutContext<T, F, Ts...>) {
      std::invoke(function_, Completion<T>(context), pass_and_keep<Ts>(arguments[I], levels, context)...);
    } else {
      std::invoke(function_, context, Completion<T>(context), pass_and_keep<Ts>(arguments[I], levels, context)...);
    }
  }

  F function_;
};

}  // namespace detail
}  // namespace cellflow
