#include "runtime/graph/graph_builder.hpp"

#include <algorithm>
#include <cellflow/error.hpp>
#include <utility>

#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

bool has_control_character(std::string_view name) noexcept {
  return std::ranges::any_of(name, [](char letter) { return static_cast<unsigned char>(letter) < 0x20; });
}

void check_name(std::string_view name, std::string_view what, const std::string& where) {
  if (name.empty() || name.starts_with('$') || name.find('.') != std::string_view::npos ||
      has_control_character(name)) {
    throw GraphError(where + ": " + Value(name).to_json() + " cannot name " + std::string(what) +
                     "; a name is not empty, has no dot or control character, and does not start with $");
  }
}

template <class T>
std::uint32_t size_of(const std::vector<T>& items) noexcept {
  return static_cast<std::uint32_t>(items.size());
}

}  // namespace

void check_may_pause(const GraphBuilder::Declarations& graph, std::uint32_t owner, const std::string& subject) {
  for (std::uint32_t outer = owner; outer != GraphBuilder::none; outer = graph.parent_of(outer)) {
    const NodeKind kind = graph.nodes[outer].plan.kind;
    if (kind == NodeKind::stream) throw GraphError(subject + " cannot be inside a stream, which cannot be resumed");
    if (kind == NodeKind::race) throw GraphError(subject + " cannot be inside a race, which must end with a winner");
  }
}

bool can_park_inside(const GraphBuilder::Declarations& graph, std::uint32_t owner) noexcept {
  for (std::uint32_t outer = owner; outer != GraphBuilder::none; outer = graph.parent_of(outer)) {
    const PlanNode& node = graph.nodes[outer].plan;
    if (node.policy && node.policy->timeout.count() != 0) return false;
    if (node.compound->map_options.concurrency != 0 || !node.compound->stages.empty()) return false;
  }
  // A recursion with a node that waits would go breadth first.
  return std::ranges::none_of(graph.calls,
                              [&](const auto& call) { return graph.nodes[call.node].plan.is_recursion(); });
}

GraphBuilder::GraphBuilder(std::string name) : graph_{std::move(name)} {
  if (graph_.name.empty() || has_control_character(graph_.name)) {
    throw GraphError("a graph needs a name, with no control character in it");
  }
}

const GraphBuilder::Declarations& GraphBuilder::finished() const {
  if (abandoned_ != none) {
    throw GraphError(graph_.path_of(abandoned_) +
                     ": its declaration failed, so the graph is incomplete; build it again");
  }
  if (!open_nodes_.empty()) throw GraphError(graph_.name + ": compile() was called inside a body; call it after");
  return graph_;
}

void GraphBuilder::set_version(std::string name) {
  if (name.empty() || has_control_character(name))
    throw GraphError(graph_.name + ": a version needs a name, with no control character in it");
  graph_.version.name = std::move(name);
}

Node GraphBuilder::handle(std::uint32_t variable) {
  Node node;
  node.graph_ = weak_from_this();
  node.variable_ = variable;
  return node;
}

Node GraphBuilder::add_variable(Role role, std::uint32_t node, std::uint32_t scope, const VariableType& type) {
  SchemaData::Scope& layout = graph_.scopes[scope];
  graph_.variables.push_back({.role = role,
                              .node = node,
                              .scope = scope,
                              .operand = {main_level + layout.depth, layout.slots},
                              .type = &type});
  ++layout.slots;
  return handle(size_of(graph_.variables) - 1);
}

std::string GraphBuilder::claim_path(const std::string& parent, std::string_view name) {
  check_name(name, "a node", parent);
  std::string path = parent + '.' + std::string(name);
  const bool is_new = paths_.insert(path).second;
  if (!is_new) throw GraphError(path + ": the name is used twice; give each node its own");
  return path;
}

void GraphBuilder::claim_name(std::unordered_set<std::string>& names, const std::string& what,
                              std::string_view name) const {
  check_name(name, "an " + what, graph_.name);
  const std::string subject =
      graph_.path_of(graph_.blocks[current_block_].owner) + ": the " + what + ' ' + in_quotes(name);
  if (current_block_ != 0) throw GraphError(subject + " is declared inside a body; declare it at the top of the graph");
  const bool is_new = names.emplace(name).second;
  if (!is_new) throw GraphError(subject + " is declared twice");
}

Node GraphBuilder::add_input(std::string_view name, const VariableType& type, Conform conform,
                             std::optional<Value> default_value) {
  claim_name(graph_.input_names, "input", name);
  Node input = add_variable(Role::input, none, 0, type);
  graph_.variables.back().name = name;
  graph_.inputs.push_back({.name = std::string(name),
                           .slot = operand(input.variable_).slot,
                           .type = &type,
                           .conform = conform,
                           .default_value = std::move(default_value)});
  return input;
}

Node GraphBuilder::add_constant(Value value) {
  graph_.variables.push_back({.role = Role::constant, .operand = {constants_level, size_of(graph_.constants)}});
  graph_.constants.push_back(std::move(value));
  return handle(size_of(graph_.variables) - 1);
}

void GraphBuilder::add_output(std::string_view name, const Node& ref, const VariableType& type) {
  const std::uint32_t variable = visible(ref, graph_.name + ": the output " + in_quotes(name));
  claim_name(output_names_, "output", name);
  graph_.outputs.push_back({std::string(name), variable, &type});
}

std::string GraphBuilder::describe(std::uint32_t variable) const {
  const Variable& known = graph_.variables[variable];
  switch (known.role) {
    case Role::input: return "the input " + in_quotes(known.name) + " of " + graph_.name;
    case Role::memory: return "the memory of " + graph_.name;
    case Role::constant: return "a constant of " + graph_.name;
    case Role::item: return "the item of " + graph_.path_of(known.node);
    case Role::carried: return "a carried value of " + graph_.path_of(known.node);
    case Role::output: break;
  }
  return graph_.path_of(known.node);
}

std::uint32_t GraphBuilder::own(const Node& ref, const std::string& user) const {
  const std::shared_ptr<const GraphBuilder> graph = ref.graph_.lock();
  if (!graph) throw GraphError(user + " uses a Ref that is empty, or whose graph is gone");
  if (graph.get() != this)
    throw GraphError(user + " uses " + graph->describe(ref.variable_) + ", which belongs to another graph");
  return ref.variable_;
}

std::uint32_t GraphBuilder::visible(const Node& ref, const std::string& user, bool can_take) const {
  const std::uint32_t variable = own(ref, user);
  if (ref.taken_ && !can_take) {
    throw GraphError(user + " cannot take " + describe(variable) +
                     "; pass what take() returns straight to node(), async_node(), carry() or call(), give it to a "
                     "loop as its list, or return it from a body");
  }
  const Variable& known = graph_.variables[variable];
  if (known.node == none) return variable;
  const DeclaredBlock& block = graph_.blocks[graph_.nodes[known.node].block];
  const bool body_is_open = known.role == Role::output ? block.open : open_nodes_.contains(known.node);
  if (body_is_open) return variable;
  throw GraphError(user + " uses " + describe(variable) + " outside the body of " +
                   graph_.path_of(known.role == Role::output ? block.owner : known.node) +
                   " where it was made; return it from that body");
}

// Each node between the reader and the variable's own block reads the variable too, and so waits for it.
std::uint32_t GraphBuilder::lift(std::uint32_t node, std::uint32_t variable) {
  const Variable& known = graph_.variables[variable];
  const std::uint32_t home = known.role == Role::output ? graph_.parent_of(known.node) : known.node;
  for (std::uint32_t reader = node; reader != home; reader = graph_.parent_of(reader)) {
    if (known.role != Role::constant || reader == node) plan_node(reader).reads.push_back(variable);
  }
  return variable;
}

std::uint32_t GraphBuilder::read_or_take(std::uint32_t node, const Node& ref) {
  const std::uint32_t variable = lift(node, visible(ref, graph_.path_of(node), /*can_take=*/true));
  if (ref.taken_) graph_.takes.push_back({.variable = variable, .node = node});
  return variable;
}

void GraphBuilder::order(const Node& later, const Node& earlier) {
  const std::shared_ptr<GraphBuilder> self = later.graph_.lock();
  if (!self) throw GraphError("after() was called on a Ref that is empty, or whose graph is gone");
  Declarations& graph = self->graph_;
  const auto node_of = [&](std::uint32_t variable) {
    if (graph.variables[variable].role == Role::output) return graph.variables[variable].node;
    throw GraphError("after() orders nodes, and " + self->describe(variable) + " is not one");
  };
  const std::uint32_t node = node_of(later.variable_);
  const std::uint32_t first = node_of(self->own(earlier, graph.path_of(node)));
  for (std::uint32_t waiter = node; waiter != none; waiter = graph.parent_of(waiter)) {
    if (graph.nodes[waiter].block == graph.nodes[first].block) {
      graph.nodes[waiter].after.push_back(first);
      return;
    }
  }
  throw GraphError(graph.path_of(node) + " cannot come after " + graph.path_of(first) +
                   ", which is inside another body; order it after " + graph.path_of(graph.parent_of(first)));
}

void GraphBuilder::rename(const Node& ref, std::string_view name) {
  const std::shared_ptr<GraphBuilder> self = ref.graph_.lock();
  if (!self) throw GraphError("named() was called on a Ref that is empty, or whose graph is gone");
  Variable& variable = self->graph_.variables[ref.variable_];
  if (variable.node == none) throw GraphError(self->describe(ref.variable_) + " cannot be renamed");
  check_name(name, "a variable", self->graph_.path_of(variable.node));
  variable.name = name;
}

std::uint32_t GraphBuilder::open_node(NodeKind kind, std::string_view name) {
  return declare(kind, claim_path(graph_.shown_path(graph_.blocks[current_block_].owner), name));
}

std::uint32_t GraphBuilder::open_helper(NodeKind kind) {
  const std::uint32_t node = declare(
      kind, graph_.shown_path(graph_.blocks[current_block_].owner) + ".$" + std::to_string(graph_.nodes.size()));
  plan_node(node).helper = true;
  return node;
}

void GraphBuilder::check_place(NodeKind kind, const std::string& path) const {
  const std::uint32_t owner = graph_.blocks[current_block_].owner;
  if (kind == NodeKind::pause) check_may_pause(graph_, owner, path + ": a pause or a sleep");
  if (kind != NodeKind::in_order) return;
  const NodeKind around = owner != none ? graph_.nodes[owner].plan.kind : NodeKind::subgraph;
  if (around != NodeKind::map && around != NodeKind::stream)
    throw GraphError(path +
                     ": in_order() must be directly in the body of a map or a stream; a branch can go inside it");
  constexpr std::size_t widest_window = std::size_t{1} << 20U;
  if (graph_.nodes[owner].plan.compound->stream_options.window > widest_window)
    throw GraphError(path + ": a stream with in_order() can have a window of at most " + std::to_string(widest_window));
}

std::uint32_t GraphBuilder::declare(NodeKind kind, std::string path) {
  check_place(kind, path);
  DeclaredBlock& block = graph_.blocks[current_block_];
  DeclaredNode declared{.plan = PlanNode{}, .path = std::move(path), .block = current_block_};
  declared.first_variable = size_of(graph_.variables);
  declared.plan.kind = kind;
  declared.plan.first_slot = graph_.scopes[block.scope].slots;
  if (kind >= NodeKind::subgraph) {
    declared.plan.compound = std::make_shared<Compound>();
    declared.plan.compound->scope = is_loop(kind) ? size_of(graph_.scopes) : block.scope;
    if (is_loop(kind)) graph_.scopes.push_back({.depth = graph_.scopes[block.scope].depth + 1});
  }
  const std::uint32_t node = size_of(graph_.nodes);
  if (kind == NodeKind::in_order) {
    std::vector<std::uint32_t>& stages = plan_node(block.owner).compound->stages;
    declared.plan.compound->stage = size_of(stages);
    stages.push_back(node);
  }
  graph_.nodes.push_back(std::move(declared));
  block.nodes.push_back(node);
  open_nodes_.insert(node);
  return node;
}

Node GraphBuilder::add_item(std::uint32_t node, const VariableType& type) {
  Compound& loop = *plan_node(node).compound;
  Node item = add_variable(Role::item, node, loop.scope, type);
  if (!loop.lists.empty()) loop.lists.back().item = item.variable_;
  return item;
}

// The start of a stage is read once, by the loop around it.
Node GraphBuilder::add_carried(std::uint32_t node, const Node& start, const VariableType& type) {
  if (plan_node(node).kind != NodeKind::in_order) return add_carried_from(node, read_or_take(node, start), type);
  const std::uint32_t variable = visible(start, graph_.path_of(node), /*can_take=*/true);
  const std::uint32_t loop = graph_.parent_of(node);
  if (graph_.variables[variable].scope == plan_node(loop).compound->scope) {
    throw GraphError(graph_.path_of(node) + " cannot start from " + describe(variable) +
                     ", which each item has for itself; start from a value outside " + graph_.path_of(loop));
  }
  return add_carried_from(node, read_or_take(loop, start), type);
}

void GraphBuilder::add_call(Call call) {
  for (CallInput& input : call.inputs) {
    plan_node(call.node).arguments.push_back(operand(read_or_take(call.node, input.value)));
    input.value = {};
  }
  graph_.calls.push_back(std::move(call));
}

Node GraphBuilder::add_carried_from(std::uint32_t node, std::uint32_t start, const VariableType& type) {
  Compound& loop = *plan_node(node).compound;
  loop.starts.push_back(operand(start));
  Node carried = add_variable(Role::carried, node, loop.scope, type);
  loop.carried_slots.push_back(operand(carried.variable_).slot);
  return carried;
}

void GraphBuilder::open_block(std::uint32_t node, bool condition) {
  Compound& compound = *plan_node(node).compound;
  graph_.blocks.push_back({.owner = node, .scope = compound.scope, .condition = condition});
  current_block_ = size_of(graph_.blocks) - 1;
  compound.blocks.push_back(current_block_);
}

void GraphBuilder::add_result(std::uint32_t node, const Node& ref) {
  std::vector<Operand>& results = graph_.blocks[current_block_].results;
  const std::uint32_t variable = lift(node, visible(ref, graph_.path_of(node), /*can_take=*/true));
  if (ref.taken_) graph_.takes.push_back({variable, node, current_block_, size_of(results)});
  results.push_back(operand(variable));
  graph_.blocks[current_block_].result_variables.push_back(variable);
}

void GraphBuilder::close_block() {
  DeclaredBlock& block = graph_.blocks[current_block_];
  block.open = false;
  current_block_ = graph_.nodes[block.owner].block;
}

Node GraphBuilder::add_node_output(std::uint32_t node, const VariableType& type) {
  Node output = add_variable(Role::output, node, graph_.blocks[current_block_].scope, type);
  PlanNode& plan = plan_node(node);
  if (plan.outputs == 0) {
    plan.first_output = operand(output.variable_).slot;
    plan.first_output_variable = output.variable_;
  }
  ++plan.outputs;
  return output;
}

// Gives the first `count` variables of this node and role, from `first` on, their default names.
void GraphBuilder::name_variables(std::uint32_t node, Role role, std::uint32_t first, std::uint32_t count) {
  std::string stem = role == Role::item ? "item" : "carry";
  if (role == Role::output) stem = plan_node(node).has_value ? "value" : "done";
  std::uint32_t position = 0;
  for (std::uint32_t at = first; position < count; ++at) {
    Variable& variable = graph_.variables[at];
    if (variable.node != node || variable.role != role) continue;
    if (variable.name.empty()) variable.name = count == 1 ? stem : stem + std::to_string(position);
    ++position;
  }
}

Node GraphBuilder::close_node(std::uint32_t node) {
  PlanNode& plan = plan_node(node);
  const std::uint32_t own_outputs = plan.outputs;
  pass_memory_on(node);
  plan.has_value = plan.outputs != 0;
  // A node with no value gets one output for its status. The value of that output is always null.
  if (!plan.has_value) add_node_output(node, variable_type<std::optional<bool>>);
  name_variables(node, Role::output, plan.first_output_variable, std::max(own_outputs, 1U));
  if (is_loop(plan.kind) || plan.kind == NodeKind::in_order) {
    name_variables(node, Role::item, graph_.nodes[node].first_variable, size_of(plan.compound->lists));
    name_variables(node, Role::carried, graph_.nodes[node].first_variable,
                   size_of(plan.compound->starts) - (graph_.nodes[node].carried_memory != none ? 1 : 0));
  }
  graph_.nodes[node].end = size_of(graph_.nodes);
  open_nodes_.erase(node);
  return handle(plan.first_output_variable);
}

void GraphBuilder::abandon_node(std::uint32_t node) noexcept {
  if (abandoned_ == none) abandoned_ = node;
  if (graph_.blocks[current_block_].owner == node) close_block();
  open_nodes_.erase(node);
}

}  // namespace cellflow::detail
