// What Graph::batch_node() takes.
#pragma once

#include <cellflow/detail/function.hpp>
#include <cellflow/duration.hpp>
#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

namespace cellflow {

// Says how the executions of one node are gathered into calls of its function.
struct BatchNodeOptions {
  std::size_t size = 32;                          // the most items in one call
  Duration wait = std::chrono::milliseconds(10);  // how long an item waits for its batch to fill
  std::size_t concurrency = 0;                    // the most calls at once; 0 means the Runtime's number of threads
};

// A batch's function returns a vector of these if single items can fail.
template <class T>
using ItemResult = std::variant<T, std::exception_ptr>;

namespace detail {

using BatchFunction = std::function<std::vector<ItemResult<Value>>(NodeContext& context, const List& items)>;

template <class Result>
struct ItemValue {
  using type = Result;
};
template <class T>
struct ItemValue<ItemResult<T>> {
  using type = T;
};

template <class F, class T>
auto call_with_items(const F& function, [[maybe_unused]] NodeContext& context, const std::vector<T>& items) {
  static_assert(CallableAsNode<const F&, std::vector<T>>,
                "cellflow: a batch's function is const-callable, and takes an optional NodeContext& and a const "
                "std::vector<T>&, where T is the type of its Ref");
  if constexpr (CallableAsItIs<const F&, std::vector<T>>) {
    return std::invoke(function, items);
  } else {
    return std::invoke(function, context, items);
  }
}

// Hides the types of a batch's function, which takes items of type T.
template <class F, class T>
struct BoundBatch {
  using Results = decltype(call_with_items(std::declval<const F&>(), std::declval<NodeContext&>(),
                                           std::declval<const std::vector<T>&>()));
  using Result = typename Results::value_type;
  using Output = Stored<typename ItemValue<Result>::type>;

  static ItemResult<Value> wrapped(Result result) {
    if constexpr (std::is_same_v<Result, typename ItemValue<Result>::type>) {
      return wrap<Output>(std::move(result));
    } else {
      if (result.index() == 1) return std::get<1>(result);
      return wrap<Output>(std::get<0>(std::move(result)));
    }
  }

  std::vector<ItemResult<Value>> operator()(NodeContext& context, const List& values) const {
    std::vector<T> items;
    items.reserve(values.size());
    for (const Value& value : values) items.push_back(read<T>(value));
    std::vector<ItemResult<Value>> results;
    for (auto&& result : call_with_items(*function, context, items)) results.push_back(wrapped(std::move(result)));
    return results;
  }

  std::shared_ptr<const F> function;  // shared, since a std::function cannot hold what cannot be copied
};

}  // namespace detail
}  // namespace cellflow
