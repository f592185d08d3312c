#pragma once

#include <cellflow/duration.hpp>
#include <cellflow/failure.hpp>
#include <cellflow/rate_limit.hpp>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <typeinfo>
#include <utility>

namespace cellflow {

namespace detail {
class Function;
class GraphBuilder;
class NodeBuilder;
template <class T>
class Taken;
}  // namespace detail

// Says when a node that has failed is tried again. No thread is held during the wait between attempts.
struct Retry {
  std::uint32_t retries = 2;  // attempts after the first

  // The wait before the first retry. Each later one is `factor` times as long, up to `max_backoff`.
  Duration backoff = std::chrono::milliseconds(100);
  double factor = 2;
  Duration max_backoff = std::chrono::seconds(30);

  // Up to this fraction of each wait is left out, at random, so that runs which failed together do not retry together.
  double jitter = 0.5;

  // Says which failures are worth a retry. If it is empty, all are. It is called concurrently.
  std::function<bool(const Failure&)> when{};
};

// A node of a graph that is being built. Declaring a node that has no value returns a Node instead of a Ref.
//
// The methods change the node and return it, so calls can be chained. If a node has several outputs, the Ref of any one
// stands for the node. A method that cannot apply to the node throws GraphError.
class Node {
 public:
  Node() noexcept = default;

  // Adds order-only edges: this node runs after the others, and is skipped if one of them fails.
  template <std::derived_from<Node>... Others>
  Node after(const Others&... others) const {
    (add_predecessor(others), ...);
    return *this;
  }

  // Runs the node's function on the Runtime's blocking pool, so that it can wait without holding a thread of the arena.
  Node blocking() const;

  // Makes each attempt hold one permit of a resource in RuntimeOptions::resources. Waiting for the permit holds no
  // thread.
  Node uses(std::string_view resource) const;

  // Makes each attempt wait until the limit lets it start. Waiting holds no thread, and is no part of the timeout. For
  // a batch_node(), a whole batch counts as one request.
  Node rate_limit(const RateLimit& limit) const;

  // An attempt that runs for longer than `limit` fails, and is asked to stop through its token.
  Node timeout(Duration limit) const;

  Node retry(const Retry& policy) const;
  Node retry(std::integral auto retries) const { return retry(Retry{.retries = checked_count(retries)}); }

  // `function` gives the node's outputs when the last attempt has failed. It takes the values of `inputs`, as in
  // Graph::node(), and the node waits for those inputs too. A fallback does not cover the failure of an earlier node,
  // or a cancellation.
  template <class F, class... Refs>
  Node fallback(F function, const Refs&... inputs) const;

 private:
  friend class detail::GraphBuilder;
  template <class>
  friend class Ref;

  static std::uint32_t checked_count(std::integral auto retries) {
    if (!std::in_range<std::uint32_t>(retries)) throw GraphError("retry() needs a count from 0 to 4294967295");
    return static_cast<std::uint32_t>(retries);
  }

  void rename_variable(std::string_view name) const;
  void add_predecessor(const Node& other) const;
  void set_fallback(std::shared_ptr<const detail::Function> function, std::span<const Node> inputs,
                    std::span<const std::type_info* const> outputs) const;

  std::weak_ptr<detail::GraphBuilder> graph_;
  std::uint32_t variable_ = 0;
  bool taken_ = false;
};

// A value that a run will have: an input, a constant, a node's output, or a loop's item. Passing it to a node makes
// the edge. It can be used in the body where it was made, and in the bodies inside that one.
template <class T>
class Ref : public Node {
 public:
  using value_type = T;

  Ref() noexcept = default;

  // The methods below do what those of Node do, but return a Ref.
  template <std::derived_from<Node>... Others>
  Ref after(const Others&... others) const {
    return same(Node::after(others...));
  }
  Ref blocking() const { return same(Node::blocking()); }
  Ref uses(std::string_view resource) const { return same(Node::uses(resource)); }
  Ref rate_limit(const RateLimit& limit) const { return same(Node::rate_limit(limit)); }
  Ref timeout(Duration limit) const { return same(Node::timeout(limit)); }
  Ref retry(const Retry& policy) const { return same(Node::retry(policy)); }
  Ref retry(std::integral auto retries) const { return same(Node::retry(retries)); }

  // `spare` can be a function as in Node::fallback(), a value, or a Ref<T>.
  template <class F, class... Refs>
  Ref fallback(F spare, const Refs&... inputs) const;

  // Hands the value on by move, to a node's function as a T&&, or to carry(), a call, a loop as its list, or a body's
  // result. The value is copied only if something else still holds it. compile() throws GraphError unless every other
  // reader of this Ref comes before that one.
  //
  //   image = g.node("blur", [](Image image) { blur(image); return image; }, image.take());
  detail::Taken<T> take() const {
    Ref marked = *this;
    marked.taken_ = true;
    return detail::Taken<T>(std::move(marked));
  }

  // Names the variable in State and in the trace, instead of `value`, `item` or `carry`.
  Ref named(std::string_view name) const {
    rename_variable(name);
    return *this;
  }

 private:
  friend class detail::NodeBuilder;

  explicit Ref(Node node) noexcept : Node(std::move(node)) {}

  static Ref same(Node node) noexcept { return Ref(std::move(node)); }
};

template <class T>
class detail::Taken : public Ref<T> {
  friend class Ref<T>;

  explicit Taken(Ref<T> marked) noexcept : Ref<T>(std::move(marked)) {}
};

namespace detail {

// How a function gets the value of a Ref: as a T that it borrows, or, after take(), as a T&&.
template <class R>
struct Passing {
  using type = typename R::value_type;
};
template <class T>
struct Passing<Taken<T>> {
  using type = T&&;
};
template <class R>
using PassedType = typename Passing<R>::type;

}  // namespace detail

}  // namespace cellflow
