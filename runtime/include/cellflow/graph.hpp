#pragma once

#include <cellflow/clauses.hpp>
#include <cellflow/collected.hpp>
#include <cellflow/completion.hpp>
#include <cellflow/detail/node_builder.hpp>
#include <cellflow/memory_manager.hpp>
#include <cellflow/node_context.hpp>
#include <cellflow/plan.hpp>
#include <cellflow/ref.hpp>
#include <cellflow/stream.hpp>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace cellflow {

// Builds a workflow. A body is called once, at once, to declare the nodes inside it; only the functions given to
// nodes are kept and run.
//
// A loop, branch or subgraph is itself a node: it starts when every outside value that it uses is ready. Wherever a
// method yields values, none is a Node, one is a Ref, and several are a std::tuple of Refs.
//
// A wrong type is a compile error. A bad name or a Ref from elsewhere throws GraphError at once, a cycle in compile().
//
// Threads: one at a time.
class Graph {
 public:
  explicit Graph(std::string name);
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  Graph(Graph&&) noexcept = default;
  Graph& operator=(Graph&&) noexcept = default;
  ~Graph() = default;

  template <class T>
  Ref<T> input(std::string_view name);

  // An input that a run may leave out.
  template <class T>
  Ref<T> input(std::string_view name, std::type_identity_t<T> default_value);

  template <class T>
  Ref<detail::Stored<T>> constant(T&& value);

  template <class T>
  void output(std::string_view name, const Ref<T>& value) {
    add_output(name, value);
  }

  // Calls `function` with the values of `inputs`, after a NodeContext& if it takes one. It may return void, one
  // value, or a std::tuple of several outputs. It is called concurrently, through a const reference.
  //
  //   auto [whole, rest] = g.node("split", [](Int a, Int b) { return std::tuple{a / b, a % b}; }, a, b);
  template <class F, class... Refs>
  auto node(std::string_view name, F function, const Refs&... inputs);

  // A node that ends later, from any thread. `function` takes a Completion<T> before the values, starts the work and
  // returns. T is as a node's result.
  //
  //   auto page = g.async_node<std::string>("fetch", [&](Completion<std::string> done, const Url& url) {
  //     client.get(url, [done](std::string body) { done(std::move(body)); });
  //   }, url);
  template <class T = void, class F, class... Ts>
  auto async_node(std::string_view name, F function, const Ref<Ts>&... inputs);

  // A list of the values of any number of Refs.
  template <class T>
  Ref<std::vector<T>> gather(std::string_view name, const std::vector<Ref<T>>& inputs);

  // Runs the body for every item, in parallel, and gives a list of what it yields, in input order. `lists` is a Ref
  // to a list, or zip() of several. It fails with its lowest failing index.
  //
  //   auto sums = g.map("each", zip(xs, ys), [&](Ref<Int> x, Ref<Int> y) { return g.node("add", std::plus(), x, y); });
  template <class Lists, class Body>
  auto map(std::string_view name, const Lists& lists, Body&& body, const MapOptions& options = {});

  // The same, but every item runs and the result is a Collected<T>: failed iterations do not fail the run.
  template <class Lists, class Body>
  auto map_collect(std::string_view name, const Lists& lists, Body&& body, const MapOptions& options = {});

  // A map over a source of any length, in bounded memory. Results reach the sink in order, and the stream gives their
  // count. It fails with its lowest failing index, once the sink has had every result before that.
  template <class In, class Body, class Out>
  Ref<std::int64_t> stream(std::string_view name, const Ref<Source<In>>& source, Body&& body,
                           const Ref<Sink<Out>>& sink, const StreamOptions& options = {});

  // The same, but every item runs, and the sink takes its value or its failure.
  template <class In, class Body, class Out>
  Ref<std::int64_t> stream_collect(std::string_view name, const Ref<Source<In>>& source, Body&& body,
                                   const Ref<Sink<Outcome<Out>>>& sink, const StreamOptions& options = {});

  // Folds a list onto `start` with an associative function of two items, in parallel. The grouping depends on the
  // list's length alone, so floating-point results have the same bits at any thread count.
  //
  //   auto total = g.reduce("total", xs, 0, std::plus());
  template <class L, class Start, class F>
  auto reduce(std::string_view name, const Ref<L>& list, Start&& start, F function);

  // Runs the body for one item at a time, in order, and gives a list of what it yields.
  template <class Lists, class Body>
  auto for_each(std::string_view name, const Lists& lists, Body&& body);

  // The same with carried values. The body returns their next values, and the loop gives the last ones, after the
  // list of yields if there is one.
  //
  //   auto [totals, last] = g.for_each("running", xs, carry(Int{0}), [&](Ref<Int> x, Ref<Int> total) {
  //     auto sum = g.node("add", std::plus(), total, x);
  //     return carry(sum).yield(sum);
  //   });
  template <class Lists, class... Values, class Body>
  auto for_each(std::string_view name, const Lists& lists, detail::Carry<Values...> start, Body&& body);

  // Tests first, and repeats the body while `condition` holds. The condition is a function of the carried values,
  // run as the node "condition"; or a body that takes their Refs and returns a Ref<bool>.
  //
  //   auto [a, b] = g.while_loop("fib", carry(Int{0}, Int{1}), [](Int, Int b) { return b < 21; },
  //       [&](Ref<Int> a, Ref<Int> b) { return carry(b, g.node("add", std::plus(), a, b)); });
  template <class... Values, class Condition, class Body>
  auto while_loop(std::string_view name, detail::Carry<Values...> start, Condition&& condition, Body&& body,
                  const WhileOptions& options = {});

  // Runs the first arm whose condition is true, and gives what it yields. Arms that yield need an otherwise().
  //
  //   auto route = g.branch("route", when(is_large, [&] { return g.node("review", review, order); }),
  //                                  otherwise([&] { return g.node("approve", approve, order); }));
  template <class... Arms>
  auto branch(std::string_view name, Arms... arms);

  // Makes one node of what the body declares: its names go under `name`, and it has a span and edges of its own.
  template <class Body>
  auto subgraph(std::string_view name, Body&& body);

  // Stops its path until Runtime::resume() brings an answer, which is its value. Other paths and iterations go on,
  // and then the run ends as paused. The question, if there is one, is shown in Result::pauses().
  //
  //   Ref<bool> approved = g.pause<bool>("approval", order);
  template <class T, class... Question>
  Ref<T> pause(std::string_view name, const Ref<Question>&... question);

  // Gives the graph a memory, with the manager as it is now. Each update then makes the next version, in declaration
  // order; sequential loops and branches carry it, and a map's body only reads it.
  void use_memory(const MemoryManager& manager);

  // The version of the last update declared before this call.
  Ref<Memory> memory();

  // Gives a node's value to the handler of the node's name, or of `skill`. Returns the new version.
  template <class T>
  Ref<Memory> update(const Ref<T>& output) {
    return update({}, output);
  }
  template <class T>
  Ref<Memory> update(std::string_view skill, const Ref<T>& output);

  // The same for each item of a list, in index order. Of a Collected, the failed items are passed over.
  template <class L>
  Ref<Memory> update_each(std::string_view skill, const Ref<L>& outputs);

  // The graph can be extended and compiled again; earlier plans do not change.
  Plan compile() const;

 private:
  friend struct detail::GraphAccess;

  detail::GraphBuilder& builder() const;
  void add_output(std::string_view name, const Node& value);

  std::shared_ptr<detail::GraphBuilder> builder_;
};

}  // namespace cellflow

#include <cellflow/detail/graph_templates.hpp>
