#include "runtime/graph/value_graph.hpp"

#include <utility>

#include "runtime/graph/access.hpp"
#include "runtime/graph/graph_builder.hpp"
#include "runtime/graph/memory_update.hpp"
#include "runtime/graph/plan_data.hpp"

namespace cellflow::detail {

ValueGraph::ValueGraph(std::string name) : graph_(std::move(name)) {}

GraphBuilder& ValueGraph::builder() const { return GraphAccess::builder(graph_); }

Node ValueGraph::input(std::string_view name, Conform conform, std::optional<Value> default_value) {
  return builder().add_input(name, variable_type<Value>, conform, std::move(default_value));
}

Node ValueGraph::constant(const Value& value) { return graph_.constant(value); }

void ValueGraph::output(std::string_view name, const Node& variable) {
  builder().add_output(name, variable, variable_type<Value>);
}

std::uint32_t ValueGraph::slot_of(const Node& input) const { return builder().operand_of(input).slot; }

Node ValueGraph::function(const Label& label, const std::vector<Node>& arguments,
                          std::unique_ptr<const Function> function) {
  NodeBuilder node(builder(), NodeKind::function, label.name);
  node.show_as(label.kind);
  add_call(node, arguments, std::move(function));
  return close_with_output(node, variable_type<Value>);
}

Node ValueGraph::helper(const std::vector<Node>& arguments, std::unique_ptr<const Function> function) {
  NodeBuilder node(builder(), NodeKind::function, NodeBuilder::Helper());
  add_call(node, arguments, std::move(function));
  return close_with_output(node, variable_type<Value>);
}

ValueGraph::Condition ValueGraph::condition(const std::vector<Node>& arguments,
                                            std::unique_ptr<const Function> function) {
  NodeBuilder node(builder(), NodeKind::function, NodeBuilder::Helper());
  add_call(node, arguments, std::move(function));
  return Condition{close_with_output(node, variable_type<bool>)};
}

std::vector<Node> ValueGraph::helper(const std::vector<Node>& arguments, std::unique_ptr<const Function> function,
                                     const std::vector<std::string>& output_names) {
  NodeBuilder node(builder(), NodeKind::function, NodeBuilder::Helper());
  add_call(node, arguments, std::move(function));
  std::vector<Node> outputs;
  for (const std::string& name : output_names) {
    outputs.push_back(node.add_output(variable_type<Value>));
    GraphBuilder::rename(outputs.back(), name);
  }
  node.close();
  return outputs;
}

Node ValueGraph::pause(std::string_view name, const Node& question, const char* answer_type) {
  NodeBuilder node(builder(), NodeKind::pause, name);
  node.add_argument(question);
  const Node answer = close_with_output(node, variable_type<Value>);
  builder().plan_node(answer).answer_type = answer_type;
  return answer;
}

Node ValueGraph::sleep(std::string_view name, const Node& seconds) {
  NodeBuilder node(builder(), NodeKind::pause, name);
  node.add_argument(seconds);
  node.set_sleep({});
  return close_with_output(node, variable_type<Value>);
}

Node ValueGraph::update(std::string_view name, const std::vector<Node>& arguments,
                        std::unique_ptr<const Function> compute, const std::string& skill) {
  return builder().add_update_node(name, arguments,
                                   make_computed_update(builder().manager(), skill, std::move(compute)));
}

void ValueGraph::set_source(Map traits) { builder().version().source = std::move(traits); }

void ValueGraph::save_outputs() { builder().version().saves_outputs = true; }

Node ValueGraph::subgraph(const Label& label, const Body& body) {
  NodeBuilder node(builder(), NodeKind::subgraph, label.name);
  node.show_as(label.kind);
  add_body(node, body);
  return close_with_output(node, variable_type<Value>);
}

Node ValueGraph::branch(const std::vector<Arm>& arms) {
  NodeBuilder node(builder(), NodeKind::branch, NodeBuilder::Helper());
  for (const Arm& arm : arms) {
    if (arm.condition) add_condition(node, arm.condition);
    add_body(node, arm.body);
  }
  return close_with_output(node, variable_type<Value>);
}

ValueGraph::LoopResults ValueGraph::map(const Loop& loop, const MapOptions& options, MakeListWriter collector) {
  const bool collects = collector != nullptr;
  NodeBuilder node(builder(), NodeKind::map, NodeBuilder::Helper());
  node.set_options(options, collects);
  add_loop_variables(node, loop);
  return close_loop(node, loop, collects ? collector : make_list_writer<VectorWriter<Value>>);
}

ValueGraph::LoopResults ValueGraph::for_each(const Loop& loop) {
  NodeBuilder node(builder(), NodeKind::for_each, NodeBuilder::Helper());
  add_loop_variables(node, loop);
  return close_loop(node, loop, make_list_writer<VectorWriter<Value>>);
}

ValueGraph::LoopResults ValueGraph::while_loop(const Loop& loop, const std::function<Condition()>& condition,
                                               const WhileOptions& options) {
  NodeBuilder node(builder(), NodeKind::while_loop, NodeBuilder::Helper());
  node.set_options(options);
  add_loop_variables(node, loop);
  add_condition(node, condition);
  return close_loop(node, loop, make_list_writer<VectorWriter<Value>>);
}

void ValueGraph::set_fallback(const Node& node, const std::vector<Node>& arguments,
                              std::unique_ptr<const Function> function) {
  GraphBuilder::set_fallback(node, std::move(function), arguments, output_types<Value>);
}

ValueGraph::SharedLimit ValueGraph::make_limit(std::size_t most_at_once, std::size_t most_retrying) {
  return std::make_shared<Concurrency>(most_at_once, most_retrying);
}

void ValueGraph::set_limit(const Node& node, SharedLimit limit) {
  GraphBuilder::set_concurrency(node, std::move(limit));
}

void ValueGraph::set_route(const Node& node, std::shared_ptr<const Route> route) {
  GraphBuilder::set_route(node, std::move(route));
}

void ValueGraph::make_asynchronous(const Node& node) { GraphBuilder::set_self_timed_async(node); }

Plan ValueGraph::compile() const { return graph_.compile(); }

void ValueGraph::add_call(NodeBuilder& node, const std::vector<Node>& arguments,
                          std::unique_ptr<const Function> function) {
  for (const Node& argument : arguments) node.add_argument(argument);
  node.set_function(std::move(function));
}

void ValueGraph::add_condition(NodeBuilder& node, const std::function<Condition()>& condition) {
  node.open_block(/*condition=*/true);
  node.add_result(condition().variable);
  node.close_block();
}

void ValueGraph::add_body(NodeBuilder& node, const Body& body) {
  node.open_block(/*condition=*/false);
  node.add_result(body());
  node.close_block();
}

void ValueGraph::add_loop_variables(NodeBuilder& node, const Loop& loop) {
  for (const LoopVariable& list : loop.lists) {
    const Node item = node.add_list(list.source, list_reader<Value>, variable_type<Value>);
    GraphBuilder::rename(item, list.name);
    list.bind(item);
  }
  for (const LoopVariable& carried : loop.carried) {
    const Node variable = node.add_carry(carried.source, variable_type<Value>);
    GraphBuilder::rename(variable, carried.name);
    carried.bind(variable);
  }
}

Node ValueGraph::close_with_output(NodeBuilder& node, const VariableType& type) {
  node.add_output(type);
  return node.close();
}

ValueGraph::LoopResults ValueGraph::close_loop(NodeBuilder& node, const Loop& loop, MakeListWriter writer) {
  node.open_block(/*condition=*/false);
  const LoopResults results = loop.body();
  if (results.yield) node.add_result(*results.yield);
  for (const Node& next : results.carried) node.add_result(next);
  node.close_block();

  LoopResults outputs;
  if (results.yield) {
    node.add_writer(writer);
    outputs.yield = node.add_output(variable_type<Value>);
  }
  outputs.carried.resize(results.carried.size());
  for (Node& last : outputs.carried) last = node.add_output(variable_type<Value>);
  node.close();
  return outputs;
}

Node ValueGraph::close_stream(NodeBuilder& node, const Stream& stream, const Node& item) {
  node.set_options(MapOptions(), /*collects=*/true);
  GraphBuilder::rename(item, stream.item_name);
  add_body(node, [&] { return stream.body(item); });
  node.set_options(StreamOptions{.window = stream.most_waiting()});
  node.set_place_of_item(stream.place_of_item);
  return close_with_output(node, variable_type<std::int64_t>);
}

}  // namespace cellflow::detail
