#include "runtime/graph/linking.hpp"

#include <algorithm>
#include <cellflow/error.hpp>
#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "runtime/graph/find_named.hpp"

namespace cellflow::detail {
namespace {

using Declarations = GraphBuilder::Declarations;

constexpr std::size_t most_linked_nodes = 2'000'000;

// Each level holds a copy of its context, and a cancel passes through the levels on one thread's stack.
constexpr std::uint32_t deepest_recursion = 3'000;

template <class T>
std::uint32_t count_of(const std::vector<T>& items) noexcept {
  return static_cast<std::uint32_t>(items.size());
}

// Matches what one call gives and wants with the inputs and outputs of the plan that it calls.
class CallSite {
 public:
  CallSite(const Declarations& graph, const GraphBuilder::Call& call, const PlanData& caller, const PlanData& called)
      : graph_(graph),
        call_(call),
        caller_(caller),
        node_(caller.nodes[call.node]),
        called_(called),
        subject_(graph.path_of(call.node) + " calls " + called.schema.name) {}

  void check_place() const {
    if (called_.memory)
      refuse("a called plan cannot use memory; give it g.memory() as an input, and update with its output");
    if (called_.can_pause) check_may_pause(graph_, call_.node, subject_ + ", whose pause");
    if (called_.has_stream && node_.is_repeated_inside())
      refuse("retry() cannot repeat its stream, whose items are gone once read");
  }

  std::vector<CallLink::Input> inputs() const {
    std::vector<CallLink::Input> bound(called_.inputs.size());
    for (std::size_t i = 0; i < call_.inputs.size(); ++i) {
      const CallInput& given = call_.inputs[i];
      const PlanInput& input = find_named<GraphError>(called_.inputs, given.name, subject_, "input");
      CallLink::Input& link = bound[static_cast<std::size_t>(&input - called_.inputs.data())];
      if (link.argument) refuse("its input " + in_quotes(input.name) + " is given twice");
      link.argument = node_.arguments[i];
      // An input that is a Value can still have a check of its own, as those of a workflow file do.
      if (converts(*given.type, *input.type, "input " + in_quotes(input.name)) || input.type->dynamic)
        link.conform = input.conform;
    }
    for (std::size_t i = 0; i < bound.size(); ++i) {
      const PlanInput& input = called_.inputs[i];
      bound[i].slot = input.slot;
      if (!bound[i].argument && !input.default_value) refuse("its input " + in_quotes(input.name) + " is missing");
      if (!bound[i].argument) bound[i].default_value = input.default_value.value_or(Value());
    }
    return bound;
  }

  std::vector<CallLink::Output> outputs() const {
    std::vector<std::string> names = call_.output_names;
    if (names.empty() && call_.conforms.size() == 1 && called_.outputs.size() == 1) names = {called_.outputs[0].name};
    if (names.size() != call_.conforms.size()) {
      refuse("call() needs the name of an output for each of its types, and has " + std::to_string(names.size()) +
             " for " + std::to_string(call_.conforms.size()));
    }
    std::vector<CallLink::Output> bound;
    for (std::size_t i = 0; i < names.size(); ++i) {
      const PlanOutput& output = find_named<GraphError>(called_.outputs, names[i], subject_, "output");
      const bool is_converted =
          converts(*caller_.outputs_of(node_)[i].type, *output.type, "output " + in_quotes(names[i]));
      bound.push_back({output.operand, is_converted ? call_.conforms[i] : nullptr});
    }
    return bound;
  }

  [[noreturn]] void refuse(const std::string& why) const { throw GraphError(subject_ + ": " + why); }

 private:
  // A Value converts to and from any type, as a run's inputs and outputs do. Other types must be the same.
  bool converts(const VariableType& ours, const VariableType& theirs, const std::string& what) const {
    if (*ours.info == *theirs.info) return false;
    if (*ours.info == typeid(Value) || *theirs.info == typeid(Value)) return true;
    refuse("its " + what + " has the type " + type_name(*theirs.info) + ", and not " + type_name(*ours.info));
  }

  const Declarations& graph_;
  const GraphBuilder::Call& call_;
  const PlanData& caller_;
  const PlanNode& node_;
  const PlanData& called_;
  const std::string subject_;
};

// Appends a called plan to its caller. Operands stay as they are, since a call starts a new list of Levels.
class PlanCopy {
 public:
  PlanCopy(PlanData& plan, std::uint32_t call, const PlanData& called, std::uint32_t first_cost, bool can_park)
      : plan_(plan),
        called_(called),
        call_(call),
        path_(plan.shape->nodes[call].path),
        is_repeated_(plan.nodes[call].is_repeated_inside()),
        can_park_(can_park),
        first_node_(count_of(plan.nodes)),
        first_block_(count_of(plan.blocks)),
        first_variable_(count_of(plan.variables)),
        first_scope_(count_of(plan.schema.scopes)),
        first_cost_(first_cost) {}

  void append() {
    add_scopes();
    add_variables();
    for (const PlanNode& node : called_.nodes) add_node(node);
    for (const Block& block : called_.blocks) add_block(block);
    add_shape();
    if (plan_.in_order.size() < called_.in_order.size()) plan_.in_order = called_.in_order;
    plan_.tile_rows = std::min(plan_.tile_rows, called_.tile_rows);
  }

 private:
  // Every path in the called plan starts with that plan's name.
  std::string renamed(const std::string& path) const {
    return path.empty() ? path : path_ + path.substr(called_.schema.name.size());
  }

  void add_scopes() {
    const SchemaData::Scope around = plan_.schema.scopes[plan_.nodes[call_].compound->scope];
    for (SchemaData::Scope scope : called_.schema.scopes) {
      scope.depth += around.depth;
      scope.repeated = scope.repeated || is_repeated_;
      scope.recursive = scope.recursive || around.recursive;
      plan_.schema.scopes.push_back(scope);
    }
    plan_.shared_slots.insert(plan_.shared_slots.end(), called_.shared_slots.begin(), called_.shared_slots.end());
  }

  // An input is left out of the schema if the call has an output of the same name.
  void add_variables() {
    for (PlanVariable variable : called_.variables) {
      if (const std::optional<std::size_t> index = std::exchange(variable.in_schema, std::nullopt)) {
        SchemaData::Variable described = called_.schema.variables[*index];
        described.node = renamed(described.node);
        described.scope += first_scope_;
        if (!plan_.schema.find(described.node, described.name))
          variable.in_schema = plan_.schema.insert(std::move(described));
      }
      plan_.variables.push_back(std::move(variable));
    }
  }

  void add_node(PlanNode node) {
    for (std::uint32_t& read : node.reads) read += first_variable_;
    node.first_read += first_variable_;
    node.first_output_variable += first_variable_;
    node.shown += first_node_;
    node.cost += first_cost_;
    node.repeated = node.repeated || is_repeated_;
    node.parks = node.parks && can_park_;
    for (std::uint32_t& resource : node.resources) resource = plan_.resource_index(called_.resources[resource]);
    if (node.compound) node.compound = std::make_shared<Compound>(moved_along(*node.compound));
    plan_.nodes.push_back(std::move(node));
  }

  Compound moved_along(Compound compound) const {
    for (std::uint32_t& block : compound.blocks) block += first_block_;
    for (std::uint32_t& stage : compound.stages) stage += first_node_;
    for (ListSource& list : compound.lists) {
      list.variable += first_variable_;
      list.item += first_variable_;
    }
    compound.scope += first_scope_;
    compound.call.block += first_block_;
    compound.call.scope += first_scope_;
    return compound;
  }

  // The steps still point at the called plan's arguments, which the CallLink keeps alive.
  void add_block(Block block) {
    for (Step& step : block.steps) step.node += first_node_;
    if (block.owner != no_node) {
      block.owner += first_node_;
    } else if (count_of(plan_.blocks) == first_block_ && called_.max_depth == 0) {
      block.owner = call_;
    }
    block.first_cost += first_cost_;
    plan_.blocks.push_back(std::move(block));
  }

  void add_shape() {
    for (PlanShape::Node node : called_.shape->nodes) {
      node.path = renamed(node.path);
      node.parent = renamed(node.parent);
      plan_.shape->nodes.push_back(std::move(node));
    }
    for (const auto& [from, to] : called_.shape->edges)
      plan_.shape->edges.emplace_back(from + first_node_, to + first_node_);
  }

  PlanData& plan_;
  const PlanData& called_;
  const std::uint32_t call_;
  const std::string path_;
  const bool is_repeated_;
  const bool can_park_;
  const std::uint32_t first_node_;
  const std::uint32_t first_block_;
  const std::uint32_t first_variable_;
  const std::uint32_t first_scope_;
  const std::uint32_t first_cost_;
};

void check_size(const Declarations& graph) {
  std::size_t nodes = 0;
  for (const GraphBuilder::Call& call : graph.calls) {
    if (const auto& called = graph.nodes[call.node].plan.compound->call.plan) nodes += called->nodes.size();
  }
  if (nodes <= most_linked_nodes) return;
  throw GraphError(graph.name + ": each call has a copy of its plan, and together these would have over " +
                   std::to_string(most_linked_nodes) + " nodes; call the plan in a loop instead");
}

void note_recursion(const Declarations& graph, PlanData& plan) {
  for (const GraphBuilder::Call& call : graph.calls) {
    if (!plan.nodes[call.node].is_recursion()) continue;
    const std::string& path = graph.path_of(call.node);
    if (call.max_depth == 0 || call.max_depth > deepest_recursion)
      throw GraphError(path + ": itself() needs a depth from 1 to " + std::to_string(deepest_recursion));
    if (plan.max_depth != 0 && plan.max_depth != call.max_depth)
      throw GraphError(path + ": every itself() of a graph must have the same depth, and an earlier one has " +
                       std::to_string(plan.max_depth));
    plan.max_depth = call.max_depth;
  }
  for (SchemaData::Scope& scope : plan.schema.scopes) scope.recursive = plan.max_depth != 0;
}

}  // namespace

void link_calls(const Declarations& graph, PlanData& plan, std::uint32_t& costs) {
  check_size(graph);
  note_recursion(graph, plan);
  std::uint32_t recursions = 0;
  for (const GraphBuilder::Call& call : graph.calls) {
    // The graph and its other plans share the old Compound.
    const auto compound = std::make_shared<Compound>(*plan.nodes[call.node].compound);
    plan.nodes[call.node].compound = compound;
    CallLink& link = compound->call;
    const PlanData& called = link.plan ? *link.plan : plan;
    const CallSite site(graph, call, plan, called);
    site.check_place();
    link.inputs = site.inputs();
    link.outputs = site.outputs();
    link.max_depth = called.max_depth;
    if (!link.plan) {
      ++recursions;
      link.step = recursions;
      continue;
    }
    link.block = count_of(plan.blocks);
    link.scope = count_of(plan.schema.scopes);
    PlanCopy(plan, call.node, called, costs, called.parks && can_park_inside(graph, call.node)).append();
    costs += called.cost_table->size;
  }
}

}  // namespace cellflow::detail
