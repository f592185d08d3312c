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

// Builds a workflow. The body of a loop, branch or subgraph is called once, immediately, to declare the nodes inside
// it. Only the functions that are given to nodes are kept and run later.
//
// A loop, branch or subgraph is itself a node: it starts when every outside value that it uses is ready. A method that
// declares a node returns a Node if the node has no value, a Ref if it has one, and a std::tuple of Refs if it has
// several.
//
// A wrong type is a compile error. A bad name, or a Ref from another graph or body, throws GraphError at once. A cycle
// makes compile() throw GraphError.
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

  // Declares an input that a run may leave out.
  template <class T>
  Ref<T> input(std::string_view name, std::type_identity_t<T> default_value);

  template <class T>
  Ref<detail::Stored<T>> constant(T&& value);

  template <class T>
  void output(std::string_view name, const Ref<T>& value) {
    add_output(name, value, detail::variable_type<T>);
  }

  // Calls `function` with the values of `inputs`, after a NodeContext& if it takes one. It may return void, one
  // value, or a std::tuple of several outputs. It is called concurrently, through a const reference.
  //
  //   auto [whole, rest] = g.node("split", [](Int a, Int b) { return std::tuple{a / b, a % b}; }, a, b);
  template <class F, class... Refs>
  auto node(std::string_view name, F function, const Refs&... inputs);

  // Declares a node that finishes later, from any thread. `function` takes a Completion<T> before the values, starts
  // the work and returns. T is void, one value or a std::tuple, like the result of a function in node().
  //
  //   auto page = g.async_node<std::string>("fetch", [&](Completion<std::string> done, const Url& url) {
  //     client.get(url, [done](std::string body) { done(std::move(body)); });
  //   }, url);
  template <class T = void, class F, class... Refs>
  auto async_node(std::string_view name, F function, const Refs&... inputs);

  // Declares a node whose executions, over all iterations and runs, are gathered into batches. `function` takes a
  // std::vector<T> and returns a vector of as many results, or of ItemResults if single items can fail. It runs on the
  // blocking pool. Each execution is retried, traced and checkpointed by itself.
  //
  //   auto vector = g.batch_node("embed", [&](const std::vector<std::string>& texts) { return model.embed(texts); },
  //                              text, {.size = 64, .wait = 20ms});
  template <class F, class T>
  auto batch_node(std::string_view name, F function, const Ref<T>& input, const BatchNodeOptions& batch = {});

  // Declares a node that puts the values of any number of Refs into a list.
  template <class T>
  Ref<std::vector<T>> gather(std::string_view name, const std::vector<Ref<T>>& inputs);

  // Runs the body for every item, in parallel, and gives a list of what the body yields, in input order. `lists` is a
  // Ref to a list, or zip() of several. If iterations fail, the map reports the failure with the lowest index.
  //
  //   auto sums = g.map("each", zip(xs, ys), [&](Ref<Int> x, Ref<Int> y) { return g.node("add", std::plus(), x, y); });
  template <class Lists, class Body>
  auto map(std::string_view name, const Lists& lists, Body&& body, const MapOptions& options = {});

  // Works like map(), but every item runs and the result is a Collected<T>. Failed iterations do not fail the run.
  template <class Lists, class Body>
  auto map_collect(std::string_view name, const Lists& lists, Body&& body, const MapOptions& options = {});

  // Works like map() with a body that yields a bool, and gives the items for which that is true.
  //
  //   auto large = g.filter("large", orders, [&](Ref<Order> order) { return g.node("test", is_large, order); });
  template <class L, class Body>
  auto filter(std::string_view name, const Ref<L>& list, Body&& body, const MapOptions& options = {});

  // Works like map() with a body that yields a list, and gives the items of all those lists as one.
  template <class Lists, class Body>
  auto flat_map(std::string_view name, const Lists& lists, Body&& body, const MapOptions& options = {});

  // Declares a stage of a map or a stream, directly in its body. The items go through the stage one at a time, in their
  // order, while the rest of the loop's body runs in parallel. It gives what `body` yields.
  template <class Body>
  auto in_order(std::string_view name, Body&& body);

  // This overload also carries values from one item to the next, as for_each() does. They start from outside the loop.
  //
  //   auto number = g.in_order("count", carry(Int{0}), [&](Ref<Int> before) {
  //     return carry(g.node("add", std::plus(), before, words)).yield(before);
  //   });
  template <class... Values, class Body>
  auto in_order(std::string_view name, detail::Carry<Values...> start, Body&& body);

  // Maps over a source of any length, in bounded memory. The results reach the sink in order, and the stream gives
  // their count. If items fail, the stream reports the failure with the lowest index, once the sink has received every
  // result before that index.
  template <class In, class Body, class Out>
  Ref<std::int64_t> stream(std::string_view name, const Ref<Source<In>>& source, Body&& body,
                           const Ref<Sink<Out>>& sink, const StreamOptions& options = {});

  // Works like stream(), but every item runs, and the sink takes each item's value or failure.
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

  // This overload also carries values from one iteration to the next. The body returns their next values. The loop
  // gives the list of yields, if there is one, followed by the last carried values.
  //
  //   auto [totals, last] = g.for_each("running", xs, carry(Int{0}), [&](Ref<Int> x, Ref<Int> total) {
  //     auto sum = g.node("add", std::plus(), total, x);
  //     return carry(sum).yield(sum);
  //   });
  template <class Lists, class... Values, class Body>
  auto for_each(std::string_view name, const Lists& lists, detail::Carry<Values...> start, Body&& body);

  // Repeats the body while `condition` holds, and tests before each iteration. The condition is either a function of
  // the carried values, which runs as the node "condition", or a body that takes their Refs and returns a Ref<bool>.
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

  // Runs all the arms at once, and gives what the first to succeed yields. The others are cancelled. If all fail, the
  // race has the failure of the first arm. An arm is a body, or delayed() of one.
  //
  //   auto page = g.race("fetch", [&] { return g.node("near", get_near, url).blocking(); },
  //                               delayed(50ms, [&] { return g.node("far", get_far, url).blocking(); }));
  template <class... Arms>
  auto race(std::string_view name, Arms... arms);

  // Runs another Plan, or itself(), as a part of this run. The Ts are the types of the `outputs` that are wanted. A
  // plan's only output needs no name. compile() throws GraphError if the names or the types do not fit the plan.
  //
  //   auto [net, tax] = g.call<double, double>("price", pricing, {{"order", order}}, {"net", "tax"});
  //   auto left = g.call<Int>("left", itself(), {{"n", smaller}});
  template <class... Ts>
  auto call(std::string_view name, const detail::Callee& plan, const std::vector<detail::CallInput>& inputs = {},
            const std::vector<std::string>& outputs = {});

  // Groups the nodes that the body declares into one node. Their names go under `name`, and the group has a span and
  // edges of its own.
  template <class Body>
  auto subgraph(std::string_view name, Body&& body);

  // Declares a node that holds up its successors until Runtime::resume() brings an answer, which becomes the node's
  // value. Other nodes and iterations continue, and then the run ends as paused. The question, if there is one, is
  // shown in Result::pauses(). A pause can have a timeout(), which lasts across restarts, and a fallback().
  //
  //   Ref<bool> approved = g.pause<bool>("approval", order);
  template <class T, class... Question>
  Ref<T> pause(std::string_view name, const Ref<Question>&... question);

  // Declares a node that ends after a time, which may be days. Order it, and its successors, with after(). It holds no
  // thread. Once nothing else is left to do, the run ends as paused, and the Runtime resumes it when the time is up.
  //
  //   g.node("remind", remind, order).after(g.sleep("wait", 72h).after(sent));
  Node sleep(std::string_view name, Duration time);
  Node sleep(std::string_view name, const Ref<double>& seconds);

  // Names this version of the plan. A run is resumed only by the version that started it, so a new name keeps old runs
  // away from functions whose code has changed.
  void set_version(std::string version);

  // Gives the graph a memory, and uses the manager as it is at this call. Each update then makes the next version, in
  // declaration order. Sequential loops and branches carry the memory, and a map's body can only read it.
  void use_memory(const MemoryManager& manager);

  // Returns the version of the memory after the last update that was declared before this call.
  Ref<Memory> memory();

  // Passes a node's value to the handler that has the node's name, or to the handler of `skill`. Returns the new
  // version of the memory.
  template <class T>
  Ref<Memory> update(const Ref<T>& output) {
    return update({}, output);
  }
  template <class T>
  Ref<Memory> update(std::string_view skill, const Ref<T>& output);

  // Works like update() for each item of a list, in index order. The failed items of a Collected are skipped.
  template <class L>
  Ref<Memory> update_each(std::string_view skill, const Ref<L>& outputs);

  // The graph can be extended and compiled again; earlier plans do not change.
  Plan compile() const;

 private:
  friend struct detail::GraphAccess;

  detail::GraphBuilder& builder() const;
  void add_output(std::string_view name, const Node& value, const detail::VariableType& type);

  std::shared_ptr<detail::GraphBuilder> builder_;
};

}  // namespace cellflow

#include <cellflow/detail/graph_templates.hpp>
