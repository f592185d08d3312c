// Node, Graph, Plan and NodeBuilder, which forward their calls to GraphBuilder and PlanData.
#include <cellflow/error.hpp>
#include <cellflow/graph.hpp>
#include <cellflow/value.hpp>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <typeinfo>
#include <utility>

#include "runtime/graph/access.hpp"
#include "runtime/graph/compile.hpp"
#include "runtime/graph/diagram.hpp"
#include "runtime/graph/graph_builder.hpp"
#include "runtime/graph/outline.hpp"
#include "runtime/graph/plan_owner.hpp"
#include "runtime/requests/batch_function.hpp"

namespace cellflow {

using detail::GraphBuilder;

void Node::add_predecessor(const Node& other) const { GraphBuilder::order(*this, other); }

void Node::rename_variable(std::string_view name) const { GraphBuilder::rename(*this, name); }

Node Node::blocking() const {
  GraphBuilder::set_blocking(*this);
  return *this;
}

Node Node::rate_limit(const RateLimit& limit) const {
  GraphBuilder::set_rate_limit(*this, limit);
  return *this;
}

Node Node::uses(std::string_view resource) const {
  GraphBuilder::add_resource(*this, resource);
  return *this;
}

Node Node::timeout(Duration limit) const {
  GraphBuilder::set_timeout(*this, limit.nanoseconds());
  return *this;
}

Node Node::retry(const Retry& policy) const {
  GraphBuilder::set_retry(*this, policy);
  return *this;
}

void Node::set_fallback(std::shared_ptr<const detail::Function> function, std::span<const Node> inputs,
                        std::span<const std::type_info* const> outputs) const {
  GraphBuilder::set_fallback(*this, std::move(function), inputs, outputs);
}

Graph::Graph(std::string name) : builder_(std::make_shared<GraphBuilder>(std::move(name))) {}

GraphBuilder& Graph::builder() const {
  if (!builder_) throw GraphError("this Graph was moved from");
  return *builder_;
}

void Graph::add_output(std::string_view name, const Node& value, const detail::VariableType& type) {
  builder().add_output(name, value, type);
}

Node Graph::sleep(std::string_view name, Duration time) {
  detail::NodeBuilder node(builder(), detail::NodeKind::pause, name);
  node.set_sleep(time);
  return node.close();
}

Node Graph::sleep(std::string_view name, const Ref<double>& seconds) {
  detail::NodeBuilder node(builder(), detail::NodeKind::pause, name);
  node.add_argument(seconds);
  node.set_sleep({});
  return node.close();
}

void Graph::set_version(std::string version) { builder().set_version(std::move(version)); }

void Graph::use_memory(const MemoryManager& manager) { builder().use_memory(manager); }

Ref<Memory> Graph::memory() { return detail::NodeBuilder::memory(builder()); }

Plan Graph::compile() const { return Plan(std::make_shared<detail::PlanOwner>(detail::compile(builder().finished()))); }

const std::string& Plan::name() const noexcept { return owner_->plan()->schema.name; }

Schema Plan::schema() const { return detail::SchemaData::view({owner_->plan(), &owner_->plan()->schema}); }

std::string Plan::to_dot() const { return detail::to_dot(name(), detail::outline_of(*owner_->plan())); }

std::string Plan::to_mermaid() const { return detail::to_mermaid(detail::outline_of(*owner_->plan())); }

namespace detail {

NodeBuilder::NodeBuilder(GraphBuilder& graph, NodeKind kind, std::string_view name)
    : graph_(graph), node_(graph.open_node(kind, name)) {}

NodeBuilder::NodeBuilder(GraphBuilder& graph, NodeKind kind, Helper /*helper*/)
    : graph_(graph), node_(graph.open_helper(kind)) {}

void NodeBuilder::show_as(const char* kind) { graph_.plan_node(node_).shown_kind = kind; }

void NodeBuilder::set_sleep(Duration time) {
  graph_.plan_node(node_).sleep = time.nanoseconds();
  show_as("sleep");
}

NodeBuilder::~NodeBuilder() {
  if (!closed_) graph_.abandon_node(node_);
}

Node NodeBuilder::add_input(GraphBuilder& graph, std::string_view name, const VariableType& type, Conform conform,
                            std::optional<Value> default_value) {
  return graph.add_input(name, type, conform, std::move(default_value));
}

Node NodeBuilder::add_constant(GraphBuilder& graph, Value value) { return graph.add_constant(std::move(value)); }

Ref<Memory> NodeBuilder::memory(GraphBuilder& graph) { return Ref<Memory>(graph.memory()); }

Ref<Memory> NodeBuilder::update(GraphBuilder& graph, std::string_view skill, const Node& source,
                                const std::type_info& type, const UpdateItems* items) {
  return Ref<Memory>(graph.add_update(skill, source, type, items));
}

void NodeBuilder::add_argument(const Node& ref, bool can_take) {
  const std::uint32_t variable = can_take ? graph_.read_or_take(node_, ref) : graph_.read(node_, ref);
  graph_.plan_node(node_).arguments.push_back(graph_.operand(variable));
}

void NodeBuilder::set_call(const Callee& callee, const std::vector<CallInput>& inputs,
                           const std::vector<std::string>& outputs, std::vector<Conform> conforms) {
  if (callee.plan) {
    compound().call.plan = GraphAccess::owner(*callee.plan).plan();
  } else {
    show_as("recursion");
  }
  graph_.add_call({node_, callee.max_depth, inputs, outputs, std::move(conforms)});
}

void NodeBuilder::add_delay(Duration delay) {
  if (delay.is_negative()) throw GraphError(graph_.path_of(node_) + ": delayed() needs a time that is not negative");
  compound().delays.push_back(delay.nanoseconds());
}

void NodeBuilder::set_reshape(Reshape reshape) {
  compound().reshape = reshape;
  show_as(reshape == Reshape::filter ? "filter" : "flat_map");
}

void NodeBuilder::set_function(std::unique_ptr<const Function> function) {
  graph_.plan_node(node_).function = std::move(function);
}

void NodeBuilder::set_async_function(std::unique_ptr<const Function> function) {
  set_function(std::move(function));
  auto policy = std::make_shared<Policy>();
  policy->call = Policy::Call::async;
  graph_.plan_node(node_).policy = std::move(policy);
}

void NodeBuilder::set_batch_function(BatchFunction function, const BatchNodeOptions& batch) {
  if (batch.size == 0 || batch.wait.is_negative())
    throw GraphError(graph_.path_of(node_) + ": a batch needs a size above zero, and a wait that is not negative");
  set_function(function_of_batches(std::move(function)));
  auto policy = std::make_shared<Policy>();
  policy->call = Policy::Call::async;
  policy->makes_requests = true;
  policy->route = std::make_shared<const Route>(Route{.batch_size = batch.size,
                                                      .batch_wait = batch.wait.nanoseconds(),
                                                      .concurrency = batch.concurrency,
                                                      .sends_on_pool = true});
  graph_.plan_node(node_).policy = std::move(policy);
}

void NodeBuilder::set_options(const StreamOptions& options) {
  if (options.batch == 0 || options.window < options.batch) {
    throw GraphError(graph_.path_of(node_) +
                     ": a stream's batch is at least 1, and its window at least one batch; they are " +
                     std::to_string(options.batch) + " and " + std::to_string(options.window));
  }
  compound().stream_options = options;
}

void NodeBuilder::set_ends(const StreamEnds& ends, const Node& sink) {
  compound().ends = &ends;
  compound().sink = graph_.operand(graph_.read(node_, sink));
}

Compound& NodeBuilder::compound() { return *graph_.plan_node(node_).compound; }

void NodeBuilder::set_options(const MapOptions& options, bool collects) {
  compound().map_options = options;
  compound().collects = collects;
}

void NodeBuilder::set_place_of_item(std::function<Map(const Value& item)> place) {
  compound().place_of_item = std::move(place);
}

void NodeBuilder::set_options(const WhileOptions& options) { compound().while_options = options; }

void NodeBuilder::read_list(const Node& list, const ListReader& reader, bool can_take) {
  const std::uint32_t variable = can_take ? graph_.read_or_take(node_, list) : graph_.read(node_, list);
  compound().lists.push_back({.list = graph_.operand(variable), .reader = &reader, .variable = variable});
}

void NodeBuilder::set_reducer(std::unique_ptr<const Reducer> reducer, const Node& list, const ListReader& reader,
                              const Node& start) {
  compound().reducer = std::move(reducer);
  read_list(list, reader, /*can_take=*/false);
  compound().starts.push_back(graph_.operand(graph_.read(node_, start)));
}

Node NodeBuilder::add_list(const Node& list, const ListReader& reader, const VariableType& item) {
  read_list(list, reader, graph_.plan_node(node_).kind != NodeKind::stream);
  return graph_.add_item(node_, item);
}

Node NodeBuilder::add_carry(const Node& start, const VariableType& type) {
  return graph_.add_carried(node_, start, type);
}

void NodeBuilder::open_block(bool condition) { graph_.open_block(node_, condition); }

void NodeBuilder::add_result(const Node& ref) { graph_.add_result(node_, ref); }

void NodeBuilder::close_block() { graph_.close_block(); }

void NodeBuilder::add_writer(MakeListWriter make) { compound().writers.push_back(make); }

Node NodeBuilder::add_output(const VariableType& type) { return graph_.add_node_output(node_, type); }

Node NodeBuilder::close() {
  Node node = graph_.close_node(node_);
  closed_ = true;
  return node;
}

}  // namespace detail
}  // namespace cellflow
