// Hides a user's function behind the one virtual call that the scheduler makes for a node.
#pragma once

#include <array>
#include <cellflow/detail/coroutines.hpp>
#include <cellflow/detail/slot.hpp>
#include <cellflow/detail/take.hpp>
#include <cellflow/detail/tile.hpp>
#include <cellflow/node_context.hpp>
#include <cellflow/value.hpp>
#include <cstdint>
#include <functional>
#include <limits>
#include <tuple>
#include <type_traits>
#include <vector>

namespace cellflow::detail {

// The frames that a node can see: the plan's constants, `main`, and then one for each loop around it.
using Levels = Slot* const*;

// Says where a value is: the index of a frame in Levels, and a slot in that frame.
struct Operand {
  std::uint32_t level = 0;
  std::uint32_t slot = 0;

  Slot& slot_in(Levels levels) const noexcept { return levels[level][slot]; }
  const Value& in(Levels levels) const noexcept { return slot_in(levels).peek(); }

  bool operator==(const Operand&) const = default;
};

class Function {
 public:
  Function() = default;
  Function(const Function&) = delete;
  Function& operator=(const Function&) = delete;
  virtual ~Function() = default;

  // Publishes every output, or throws and publishes none. The caller says where the arguments are, so that it can give
  // copies to an attempt that may outlive its frame.
  virtual void call(const Operand* arguments, Levels levels, Slot* outputs, NodeContext& context) const = 0;

  // If no function of a plan can ask for its stop token, a run of the plan does not have to make one.
  virtual bool can_read_stop_token() const noexcept { return true; }

  // call_tile() does for each of the call's rows what call() does for one. It is used only if there is a TileForm.
  virtual TileForm tile_form() const noexcept { return TileForm::none; }
  virtual void call_tile(TileCall& /*call*/) const {}
};

template <class T>
inline constexpr bool is_tuple = false;
template <class... Ts>
inline constexpr bool is_tuple<std::tuple<Ts...>> = true;

template <class... Ts>
struct Types {};

// Deduces the parameter types of a function that has exactly one signature. Only decltype uses these overloads, so they
// have no definitions.
template <class R, class... Ps>
Types<Ps...> parameters_of(R (*)(Ps...));
template <class R, class C, class... Ps>
Types<Ps...> parameters_of(R (C::*)(Ps...) const);
template <class F>
auto parameters_of(const F&) -> decltype(parameters_of(&F::operator()));

template <class From, class To>
constexpr bool loses_nothing() {
  if constexpr (is_optional<To>) {
    if constexpr (is_optional<From>) return loses_nothing<typename From::value_type, typename To::value_type>();
    return loses_nothing<From, typename To::value_type>();
  } else if constexpr (std::is_arithmetic_v<From> && std::is_arithmetic_v<To>) {
    using A = std::numeric_limits<From>;
    using B = std::numeric_limits<To>;
    return A::digits <= B::digits && (B::is_signed || !A::is_signed) && (A::is_integer || !B::is_integer);
  } else {
    return true;
  }
}

template <class... Arguments, class... Parameters>
constexpr bool passes_whole(Types<Arguments...> /*given*/, Types<Parameters...> /*taken*/) {
  if constexpr (sizeof...(Arguments) == sizeof...(Parameters)) {
    return (loses_nothing<std::remove_reference_t<Arguments>, std::remove_cvref_t<Parameters>>() && ...);
  } else {
    return true;
  }
}

// Returns whether F can be called without narrowing any number. C++ itself would narrow silently.
template <class F, class... Arguments>
constexpr bool narrows_nothing() {
  if constexpr (requires(const F& function) { detail::parameters_of(function); }) {
    return passes_whole(Types<Arguments...>(), decltype(detail::parameters_of(std::declval<const F&>()))());
  } else {
    return true;
  }
}

// In the templates below, each of the Ts is the PassedType of a Ref: a plain type if the function borrows the value,
// and an rvalue reference if it takes it.
template <class T>
using Passed = std::conditional_t<std::is_reference_v<T>, T, Borrowed<T>>;
template <class T>
using Parameter = std::conditional_t<std::is_reference_v<T>, T, const T&>;

template <class T>
decltype(auto) pass(const Operand& argument, Levels levels, [[maybe_unused]] NodeContext& context) {
  if constexpr (std::is_reference_v<T>) {
    return take<std::remove_reference_t<T>, throw_not_takeable>(take_argument(argument.slot_in(levels), context));
  } else {
    return read<T>(argument.in(levels));
  }
}

template <class F, class... Ts>
concept CallableAsItIs = std::is_invocable_v<F, Passed<Ts>...>;
template <class F, class... Ts>
concept CallableAsNode = CallableAsItIs<F, Ts...> || std::is_invocable_v<F, NodeContext&, Passed<Ts>...>;

// Returns whether F can be called as a node's function. A static_assert explains any problem in plain words.
template <class F, class... Ts>
constexpr bool check_node_function() {
  if constexpr (CallableAsNode<const F&, Ts...>) {
    constexpr bool whole =
        CallableAsItIs<const F&, Ts...> ? narrows_nothing<F, Ts...>() : narrows_nothing<F, NodeContext, Ts...>();
    static_assert(whole, "cellflow: a parameter of this function cannot hold every value of its Ref's number type");
    return true;
  } else if constexpr (CallableAsNode<F&, Ts...>) {
    static_assert(sizeof(F) == 0,
                  "cellflow: nodes run concurrently, so a function must be const-callable; drop `mutable`");
    return false;
  } else {
    static_assert(sizeof(F) == 0,
                  "cellflow: this function does not take the values of these Refs; it needs one parameter for each "
                  "Ref<T>, of type T or const T&, after an optional NodeContext&; only ref.take() fits a T&&, or a T "
                  "that cannot be copied");
    return false;
  }
}

template <class T, class From>
Value wrap_output(From&& from, NodeContext& context) {
  if constexpr (std::same_as<T, Value> || std::same_as<T, Map>) {
    return take_tags(wrap<T>(std::forward<From>(from)), context);
  } else {
    return wrap<T>(std::forward<From>(from));
  }
}

template <class T>
inline constexpr std::size_t output_count = 1;
template <class... Ts>
inline constexpr std::size_t output_count<std::tuple<Ts...>> = sizeof...(Ts);

// Publishes a function's result: one value, or each element of a tuple as an output of its own.
template <class Result>
void publish_result(Result&& result, Slot* outputs, NodeContext& context) {
  if constexpr (is_tuple<std::remove_cvref_t<Result>>) {
    static_assert(output_count<std::remove_cvref_t<Result>> > 0, "cellflow: a node with no output returns void");
    const auto wrap_all = [&]<class... Parts>(Parts&&... parts) {
      return std::array{wrap_output<Stored<Parts>>(std::forward<Parts>(parts), context)...};
    };
    for (Value& value : std::apply(wrap_all, std::forward<Result>(result))) (outputs++)->publish(std::move(value));
  } else {
    outputs->publish(wrap_output<Stored<Result>>(std::forward<Result>(result), context));
  }
}

template <class F, class... Ts>
class BoundFunction final : public Function {
 public:
  static decltype(auto) invoke(const F& function, [[maybe_unused]] NodeContext& context, Parameter<Ts>... values) {
    if constexpr (CallableAsItIs<const F&, Ts...>) {
      return std::invoke(function, static_cast<Parameter<Ts>>(values)...);
    } else {
      return std::invoke(function, context, static_cast<Parameter<Ts>>(values)...);
    }
  }

  using Result = std::remove_cvref_t<decltype(invoke(std::declval<const F&>(), std::declval<NodeContext&>(),
                                                     std::declval<Parameter<Ts>>()...))>;
  static_assert(!CoroutineTask<Result>,
                "cellflow: a node's function cannot be a coroutine, since nothing would await it; start it in an "
                "async_node(), and have it call the Completion");

  explicit BoundFunction(F function) : function_(std::move(function)) {}

  void call(const Operand* arguments, Levels levels, Slot* outputs, NodeContext& context) const override {
    call(arguments, levels, outputs, context, std::index_sequence_for<Ts...>());
  }

  bool can_read_stop_token() const noexcept override { return !CallableAsItIs<const F&, Ts...>; }

  TileForm tile_form() const noexcept override { return has_tile_form ? TileForm::once : TileForm::none; }

  void call_tile(TileCall& call) const override {
    if constexpr (has_tile_form) call_rows(call, std::index_sequence_for<Ts...>());
  }

 private:
  // A result that is an object costs an allocation, beside which a tile would save little. A tile would also keep
  // hundreds of such objects alive at once.
  static constexpr bool has_tile_form = CallableAsItIs<const F&, Ts...> && (Inline<Result> || std::is_void_v<Result>) &&
                                        !((std::same_as<Ts, Value> || std::is_reference_v<Ts>) || ...);

  template <class... Datums>
  Datum call_row(const Datums&... arguments) const {
    if constexpr (std::is_void_v<Result>) {
      std::invoke(function_, static_cast<const Ts&>(read_datum<Ts>(arguments))...);
      return {};
    } else {
      return datum_of<Result>(std::invoke(function_, static_cast<const Ts&>(read_datum<Ts>(arguments))...));
    }
  }

  // Both loops work on local copies, which the function cannot change, and which so stay in registers.
  template <std::size_t... I>
  void call_rows(TileCall& call, std::index_sequence<I...> all) const {
    if (are_dense(call.rows)) return call_dense_rows(call, all);
    [[maybe_unused]] const std::array<Column, sizeof...(Ts)> arguments{call.arguments[I]...};
    const TileCall own = call;
    std::size_t done = 0;
    try {
      for (; done != own.rows.size() && !own.must_return(); ++done) {
        const std::size_t row = own.rows[done];
        own.outputs[row] = call_row(arguments[I][row]...);
      }
    } catch (...) {
      call.done = done;
      throw;
    }
    call.done = done;
  }

  template <std::size_t... I>
  void call_dense_rows(TileCall& call, std::index_sequence<I...> /*all*/) const {
    const TileCall own = call;
    [[maybe_unused]] std::array<const Datum*, sizeof...(Ts)> arguments{&own.arguments[I][own.rows[0]]...};
    [[maybe_unused]] const std::array<std::size_t, sizeof...(Ts)> steps{own.arguments[I].step()...};
    Datum* const first = own.outputs + own.rows[0];
    Datum* output = first;
    try {
      for (const Datum* const end = first + own.rows.size(); output != end && !own.must_return(); ++output) {
        *output = call_row(*arguments[I]...);
        ((arguments[I] += steps[I]), ...);
      }
    } catch (...) {
      call.done = static_cast<std::size_t>(output - first);
      throw;
    }
    call.done = static_cast<std::size_t>(output - first);
  }

  template <std::size_t... I>
  void call([[maybe_unused]] const Operand* arguments, [[maybe_unused]] Levels levels, Slot* outputs,
            NodeContext& context, std::index_sequence<I...> /*all*/) const {
    // The result is stored within the expression that makes it, since it may refer to an argument.
    if constexpr (std::is_void_v<Result>) {
      invoke(function_, context, pass<Ts>(arguments[I], levels, context)...);
      outputs->publish({});
    } else {
      publish_result(invoke(function_, context, pass<Ts>(arguments[I], levels, context)...), outputs, context);
    }
  }

  F function_;
};

// The function of Graph::gather(). It copies its arguments into a vector.
template <class T>
class GatherFunction final : public Function {
 public:
  explicit GatherFunction(std::size_t count) noexcept : count_(count) {}

  void call(const Operand* arguments, Levels levels, Slot* outputs, NodeContext& /*context*/) const override {
    std::vector<T> items;
    items.reserve(count_);
    for (std::size_t i = 0; i < count_; ++i) items.push_back(read<T>(arguments[i].in(levels)));
    outputs->publish(wrap<std::vector<T>>(std::move(items)));
  }

  bool can_read_stop_token() const noexcept override { return false; }

 private:
  std::size_t count_;
};

}  // namespace cellflow::detail
