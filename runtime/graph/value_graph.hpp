// The builder for a graph whose shape is known only at run time, such as the graph of a workflow file.
#pragma once

#include <cellflow/graph.hpp>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/graph/chunk_ends.hpp"
#include "runtime/requests/route.hpp"

namespace cellflow::detail {

struct Concurrency;

// Builds a graph whose variables hold Values. Graph needs the number and the types of a node's arguments at compile
// time, and this class takes them as vectors. Each call declares one whole node. A Node stands for a variable, and also
// for the node that outputs it, so after(), retry(), timeout() and blocking() are called on the Node.
//
//   ValueGraph graph("sign");
//   const Node x = graph.input("x", conform<Value>, std::nullopt);
//   const ValueGraph::Arm negative{.condition = [&] { return graph.condition({x}, is_negative()); },
//                                  .body = [&] { return graph.constant(-1); }};
//   const ValueGraph::Arm otherwise{.body = [&] { return graph.constant(1); }};
//   graph.output("sign", graph.branch({negative, otherwise}));
//   const Plan plan = graph.compile();
//
// A body is a callback that declares the nodes inside another node. It is called once, before the declaring call
// returns. If a body throws, the graph can no longer be compiled.
//
// A helper is a hidden node: failures, and the paths of the nodes inside it, use the name of the node around it.
// Conditions, branches, loops and streams are all helpers. To give one a name, declare it inside a subgraph.
//
// Nodes, variables and constants are numbered in the order of the calls, and saved runs depend on those numbers.
// A mistake in a declaration throws GraphError.
//
// Threads: one at a time.
class ValueGraph {
 public:
  // How a node that is not a helper appears in failures and in the trace.
  struct Label {
    std::string_view name;
    const char* kind;  // a string literal, since the plan keeps the pointer
  };

  // A variable that holds a bool. Branches and while loops test it.
  struct Condition {
    Node variable;
  };

  // Declares the nodes of a body, and returns the variable that is the body's result.
  using Body = std::function<Node()>;

  struct Arm {
    std::function<Condition()> condition{};  // empty in the last arm, which runs if no other arm does
    Body body{};
  };

  // A variable of a loop's body: the item of a list, or a carried value.
  struct LoopVariable {
    std::string name;
    Node source;                                     // the list, or the carried variable's first value
    std::function<void(const Node& variable)> bind;  // called with the variable, before the next one is declared
  };

  // A body returns what one iteration yields, and the next value of each carried variable. The loop returns the list
  // of all yields, and the last value of each carried variable.
  struct LoopResults {
    std::optional<Node> yield{};
    std::vector<Node> carried{};
  };

  struct Loop {
    std::vector<LoopVariable> lists{};  // iterated side by side
    std::vector<LoopVariable> carried{};
    std::function<LoopResults()> body{};
  };

  struct Stream {
    std::string_view input;  // the name of the plan's input, which takes a ChunkInput
    std::string_view item_name;
    std::function<Node(const Node& item)> body;

    // Returns how many items may be waiting in a node at once. It is called after `body`, so that the number can depend
    // on the nodes that the body has declared.
    std::function<std::size_t()> most_waiting;

    // Says where an item comes from. That goes into the metadata of each of its spans that fail. The stream must be the
    // first node of the graph.
    std::function<Map(const Value& item)> place_of_item{};
  };

  // A limit on how many attempts run at once, counted over all the nodes that share it and over all their runs.
  using SharedLimit = std::shared_ptr<Concurrency>;

  explicit ValueGraph(std::string name);

  // `conform` checks and converts the value that a run is given. A run may leave out an input that has a default.
  Node input(std::string_view name, Conform conform, std::optional<Value> default_value);
  Node constant(const Value& value);
  void output(std::string_view name, const Node& variable);

  // The position of an input in the run's main frame.
  std::uint32_t slot_of(const Node& input) const;

  // Each of these declares a node that calls `function` with the values of `arguments`. The function publishes one
  // Value, which for a condition must be a bool.
  Node function(const Label& label, const std::vector<Node>& arguments, std::unique_ptr<const Function> function);
  Node helper(const std::vector<Node>& arguments, std::unique_ptr<const Function> function);
  Condition condition(const std::vector<Node>& arguments, std::unique_ptr<const Function> function);

  // A helper whose function publishes one Value for each of `output_names`. Returns the outputs in that order.
  std::vector<Node> helper(const std::vector<Node>& arguments, std::unique_ptr<const Function> function,
                           const std::vector<std::string>& output_names);

  // These two output the answer, and null.
  Node pause(std::string_view name, const Node& question, const char* answer_type);
  Node sleep(std::string_view name, const Node& seconds);

  void use_memory(const MemoryManager& manager) { graph_.use_memory(manager); }
  Node memory() { return graph_.memory(); }

  // Declares an update that calls `compute` with the `arguments`, and gives its result to the handler of `skill`. The
  // first argument must be memory(). The update outputs the next version.
  Node update(std::string_view name, const std::vector<Node>& arguments, std::unique_ptr<const Function> compute,
              const std::string& skill);

  // These two set the members of the PlanVersion.
  void set_source(Map traits);
  void save_outputs();

  // One node that holds the nodes of `body`, and outputs the body's result.
  Node subgraph(const Label& label, const Body& body);

  // Runs the first arm whose condition is true, and outputs that arm's result. The last arm must have no condition.
  Node branch(const std::vector<Arm>& arms);

  // Runs the iterations in parallel, so the loop carries nothing. If `collector` is null, a failed iteration fails the
  // loop. Otherwise `collector` makes the writer of the loop's list, which is given failures as well as yields.
  LoopResults map(const Loop& loop, const MapOptions& options, MakeListWriter collector);

  // Runs one iteration at a time, in the order of the items.
  LoopResults for_each(const Loop& loop);

  // Tests the condition before each iteration. The loop has no lists.
  LoopResults while_loop(const Loop& loop, const std::function<Condition()>& condition, const WhileOptions& options);

  // Declares an input, and a stream that runs its body for each item of the input's chunks. A failed item does not fail
  // the stream. The stream outputs the number of items.
  template <class Item>
  Node stream(const Stream& stream);

  // When the last attempt of `node` has failed, `function` is called with `arguments` to publish the node's one output.
  static void set_fallback(const Node& node, const std::vector<Node>& arguments,
                           std::unique_ptr<const Function> function);

  // A limit of 0 means the number of threads of the first run that uses the limit. While `most_retrying` executions
  // that have no fallback are being retried, no first attempt starts.
  static SharedLimit make_limit(std::size_t most_at_once, std::size_t most_retrying);

  // `node` must have been declared by function().
  static void set_limit(const Node& node, SharedLimit limit);

  // The function of `node` then publishes nothing. It makes a Request, which enforces the timeout itself.
  static void make_asynchronous(const Node& node);

  // The Requests of `node` then wait as the Route says.
  static void set_route(const Node& node, std::shared_ptr<const Route> route);

  Plan compile() const;

 private:
  GraphBuilder& builder() const;

  // The functions below declare a part of a node that is still open.
  static void add_call(NodeBuilder& node, const std::vector<Node>& arguments, std::unique_ptr<const Function> function);
  static void add_condition(NodeBuilder& node, const std::function<Condition()>& condition);
  static void add_body(NodeBuilder& node, const Body& body);
  static void add_loop_variables(NodeBuilder& node, const Loop& loop);

  // The functions below declare the rest of a node, and close it.
  static Node close_with_output(NodeBuilder& node, const VariableType& type);
  static LoopResults close_loop(NodeBuilder& node, const Loop& loop, MakeListWriter writer);
  static Node close_stream(NodeBuilder& node, const Stream& stream, const Node& item);

  Graph graph_;
};

template <class Item>
Node ValueGraph::stream(const Stream& stream) {
  const auto input = graph_.input<ChunkInput>(stream.input);
  NodeBuilder node(builder(), NodeKind::stream, NodeBuilder::Helper());
  const Node item = node.add_list(input, list_reader<std::vector<Item>>, variable_type<Item>);
  return close_stream(node, stream, item);
}

}  // namespace cellflow::detail
