// The two ends of a stream. Graph::stream() says how they are used.
#pragma once

#include <cellflow/detail/coroutines.hpp>
#include <cellflow/detail/take.hpp>
#include <cellflow/error.hpp>
#include <concepts>
#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <type_traits>
#include <utility>
#include <vector>

namespace cellflow {

struct StreamOptions {
  // The most items that have been read from the source and not yet taken by the sink.
  std::size_t window = 1024;

  // The most items that are read in one call. Those items still run in parallel, and they reach the sink together.
  std::size_t batch = 1;
};

namespace detail {

// Calls `function` with `arguments`, followed by the stop token if the function takes one.
template <class F, class... Arguments>
decltype(auto) call_with_token(F& function, const std::stop_token& stop, Arguments&&... arguments) {
  const auto call = [&]() -> decltype(auto) {
    if constexpr (std::is_invocable_v<F&, Arguments..., const std::stop_token&>) {
      return std::invoke(function, std::forward<Arguments>(arguments)..., stop);
    } else {
      return std::invoke(function, std::forward<Arguments>(arguments)...);
    }
  };
  static_assert(!CoroutineTask<decltype(call())>,
                "cellflow: the function of a Source or a Sink cannot be a coroutine, since nothing would await it");
  return call();
}

template <class F, class... Arguments>
concept CallableWithToken =
    std::is_invocable_v<F&, Arguments...> || std::is_invocable_v<F&, Arguments..., const std::stop_token&>;

}  // namespace detail

// Gives a stream its items, by calling a function. The function may block. It may also change its own state, which all
// copies of the Source share. A stream calls the function on the blocking pool, one call at a time, and never after the
// stream has ended. The function may take a std::stop_token as its last parameter, and should return when a stop is
// requested.
template <class T>
class Source {
 public:
  // `next` returns an item, or std::nullopt at the end.
  template <class F>
    requires detail::CallableWithToken<F>
  explicit Source(F next) : Source(batches(OneAtATime<F>{std::move(next)})) {}

  // `next` takes the largest number of items that is wanted, and returns a std::vector<T> of the items that it has. An
  // empty vector means the end.
  template <detail::CallableWithToken<std::size_t> F>
  static Source batches(F next) {
    Source source;
    source.read_ = [shared = std::make_shared<F>(std::move(next))](std::size_t most, const std::stop_token& stop) {
      return detail::call_with_token(*shared, stop, most);
    };
    return source;
  }

  // Returns a Source whose items are lists of up to `size` items of this Source, for a body that works on several items
  // at once.
  Source<std::vector<T>> grouped(std::size_t size) const {
    if (size == 0) throw Error("a Source cannot be grouped by 0 items");
    return Source<std::vector<T>>([source = *this, size](const std::stop_token& stop) {
      std::vector<T> group = source.read(size, stop);
      return group.empty() ? std::nullopt : std::optional(std::move(group));
    });
  }

  // Reads up to `most` items, as a stream does. Use it to build one Source from another. Do not call it while a stream
  // is using this Source.
  std::vector<T> read(std::size_t most, const std::stop_token& stop = {}) const { return read_(most, stop); }

 private:
  // Fills a vector from a function that gives one item at a time. If the function ends or throws when the vector is
  // partly filled, the next call reports that, so the earlier items are not lost.
  template <class F>
  struct OneAtATime {
    std::vector<T> operator()(std::size_t most, const std::stop_token& stop) {
      // A saved error is cleared as it is thrown, so it is reported only once.
      if (error) std::rethrow_exception(std::exchange(error, nullptr));
      std::vector<T> items;
      try {
        while (!ended && items.size() < most && (items.empty() || !stop.stop_requested())) {
          std::optional<T> item = detail::call_with_token(next, stop);
          ended = !item && !stop.stop_requested();
          if (!item) break;
          items.push_back(std::move(*item));
        }
      } catch (...) {
        if (items.empty()) throw;
        error = std::current_exception();
      }
      if (items.empty()) ended = false;
      return items;
    }

    F next;
    bool ended = false;
    std::exception_ptr error{};
  };

  Source() = default;

  std::function<std::vector<T>(std::size_t, const std::stop_token&)> read_;
};

// Takes a stream's results, in the order of the items. A Sink's function is called by the same rules as a Source's.
template <class T>
class Sink {
 public:
  // `take` takes a T.
  template <class F>
    requires(!std::same_as<F, Sink> && detail::CallableWithToken<F, T>)
  explicit Sink(F take)
      : Sink(batches([take = std::move(take)](std::vector<T> items, const std::stop_token& stop) mutable {
          for (std::size_t i = 0; i < items.size() && !stop.stop_requested(); ++i)
            detail::call_with_token(take, stop, T(std::move(items[i])));
        })) {}

  // `take` takes a std::vector<T>, which is never empty.
  template <detail::CallableWithToken<std::vector<T>> F>
  static Sink batches(F take) {
    Sink sink;
    // NOLINTNEXTLINE(performance-unnecessary-value-param): `take` may keep the vector
    sink.write_ = [shared = std::make_shared<F>(std::move(take))](std::vector<T> items, const std::stop_token& stop) {
      detail::call_with_token(*shared, stop, std::move(items));
    };
    return sink;
  }

  // Writes items, as a stream does. Use it to build one Sink from another. Do not call it while a stream is using this
  // Sink.
  void write(std::vector<T> items, const std::stop_token& stop = {}) const { write_(std::move(items), stop); }

 private:
  Sink() = default;

  std::function<void(std::vector<T>, const std::stop_token&)> write_;
};

namespace detail {

// Hides the item types of a stream. The Value that `read` returns, and the `results` of `write`, hold a std::vector.
struct StreamEnds {
  Value (*read)(const Value& source, std::size_t most, const std::stop_token& stop);
  void (*write)(const Value& sink, Value&& results, const std::stop_token& stop);
};

template <class In, class Out>
inline constexpr StreamEnds stream_ends{[](const Value& source, std::size_t most, const std::stop_token& stop) {
                                          return wrap<std::vector<In>>(read<Source<In>>(source).read(most, stop));
                                        },
                                        [](const Value& sink, Value&& results, const std::stop_token& stop) {
                                          read<Sink<Out>>(sink).write(take<std::vector<Out>>(std::move(results)), stop);
                                        }};

}  // namespace detail
}  // namespace cellflow
