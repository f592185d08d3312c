#include "runtime/graph/compile.hpp"

#include <algorithm>
#include <atomic>
#include <cellflow/error.hpp>
#include <cellflow/failure.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/graph/linking.hpp"
#include "runtime/graph/named_wiring.hpp"
#include "runtime/graph/node_inputs.hpp"
#include "runtime/graph/ordering.hpp"
#include "runtime/graph/takes.hpp"
#include "runtime/graph/tiling.hpp"
#include "state/encoding/binary.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

using Declarations = GraphBuilder::Declarations;
using Role = GraphBuilder::Role;

std::string_view kind_name(NodeKind kind) noexcept {
  switch (kind) {
    case NodeKind::function: return "function";
    case NodeKind::update: return "update";
    case NodeKind::pause: return "pause";
    case NodeKind::subgraph: return "subgraph";
    case NodeKind::branch: return "branch";
    case NodeKind::race: return "race";
    case NodeKind::in_order: return "in_order";
    case NodeKind::call: return "plan";
    case NodeKind::map: return "map";
    case NodeKind::reduce: return "reduce";
    case NodeKind::for_each: return "for";
    case NodeKind::stream: return "stream";
    case NodeKind::while_loop: break;
  }
  return "while";
}

void sort_distinct(std::vector<std::uint32_t>& numbers) {
  std::ranges::sort(numbers);
  numbers.erase(std::ranges::unique(numbers).begin(), numbers.end());
}

// Returns null unless the node calls another plan.
const PlanData* plan_called_by(const PlanNode& node) noexcept {
  return node.compound ? node.compound->call.plan.get() : nullptr;
}

bool waits_itself(const PlanNode& node) noexcept {
  const Policy* policy = node.policy.get();
  const PlanData* called = plan_called_by(node);
  return node.parks || node.kind == NodeKind::stream || node.kind == NodeKind::race ||
         (called != nullptr && called->waits) ||
         (policy != nullptr &&
          (policy->call != Policy::Call::in_line || !policy->resources.empty() || policy->concurrency ||
           policy->route || (policy->retry.retries != 0 && policy->retry.backoff.nanoseconds().count() != 0)));
}

std::shared_ptr<const CostTable> make_cost_table(std::uint32_t size) {
  static std::atomic<std::uint64_t> next_id{1};
  const std::uint64_t id = next_id.fetch_add(1, std::memory_order_relaxed);  // Relaxed: it only has to be unique.
  return std::make_shared<const CostTable>(CostTable{.id = id, .size = size});
}

// Fills in a PlanData from a graph's declarations.
class Compiler {
 public:
  Compiler(const Declarations& graph, PlanData& plan) : graph_(graph), plan_(plan), position_(graph.nodes.size()) {}

  void run() {
    plan_.shape->workflow = graph_.name;
    plan_.out_of_memory = Value::of(Failure(graph_.name, {}, "out of memory"));
    for (std::size_t i = 0; i < graph_.constants.size(); ++i) plan_.constants.slots()[i].publish(graph_.constants[i]);
    plan_.nodes.reserve(graph_.nodes.size());
    for (std::uint32_t node = 0; node < graph_.nodes.size(); ++node) add_node(node);
    note_policies();
    for (std::uint32_t block = 0; block < graph_.blocks.size(); ++block) add_block(block);
    plan_.waits = plan_.blocks[0].waits;
    add_variables();
    add_outputs();
    plan_takes(graph_, plan_);
    plan_tiles(plan_);
    plan_.version = graph_.version;
    plan_.memory = graph_.memory;
    if (plan_.memory) plan_.memory->last_slot = graph_.variables[graph_.blocks[0].memory].operand.slot;
    plan_.inputs = graph_.inputs;
    std::ranges::sort(plan_.inputs, {}, &PlanInput::name);
    link_calls(graph_, plan_, costs_);
    plan_.cost_table = make_cost_table(costs_);
    plan_.schema.completer =
        std::make_shared<SchemaData::Completer>([&plan = plan_](SchemaData& schema) { add_node_inputs(plan, schema); });
  }

 private:
  std::uint64_t wiring_digest(std::uint32_t node) const noexcept {
    const GraphBuilder::DeclaredNode& declared = graph_.nodes[node];
    std::uint64_t hash = 0;
    const auto add = [&](std::uint64_t number) { hash = combine_digests(hash, number); };
    for (const auto* numbers : {&declared.plan.reads, &declared.after}) {
      add(numbers->size());
      std::ranges::for_each(*numbers, add);
    }
    if (!declared.plan.compound) return hash;
    if (declared.plan.kind == NodeKind::in_order) {  // Its starts are among the reads of the loop.
      for (const Operand& start : declared.plan.compound->starts) add(std::uint64_t{start.level} << 32U | start.slot);
    }
    for (const std::uint32_t block : declared.plan.compound->blocks) {
      add(graph_.blocks[block].nodes.size());
      for (const Operand& result : graph_.blocks[block].results) add(std::uint64_t{result.level} << 32U | result.slot);
    }
    return hash;
  }

  // Returns the first node that a value from `node` can reach. Values flow forward in declaration order, except that a
  // sequential loop carries them back to its start, and a stage carries them to the later items of its map.
  std::uint32_t first_node_affected_by(std::uint32_t node) const noexcept {
    std::uint32_t first = graph_.nodes[node].plan.compound->stages.empty() ? graph_.nodes[node].end : node;
    for (std::uint32_t outer = graph_.parent_of(node); outer != GraphBuilder::none; outer = graph_.parent_of(outer)) {
      const Compound& around = *graph_.nodes[outer].plan.compound;
      if (!around.carried_slots.empty() || !around.stages.empty()) first = outer;
    }
    return first;
  }

  void add_node(std::uint32_t node) {
    PlanNode& added = plan_.nodes.emplace_back(graph_.nodes[node].plan);
    added.wiring = wiring_digest(node);
    added.named_wiring = named_wiring_of(graph_, node);
    const std::uint32_t parent = graph_.parent_of(node);
    added.shown = added.helper && parent != GraphBuilder::none ? plan_.nodes[parent].shown : node;
    if (!added.reads.empty()) added.first_read = added.reads[0];
    if (added.kind == NodeKind::pause) note_pause(node);
    if (added.kind == NodeKind::stream) plan_.has_stream = true;
    if (added.kind == NodeKind::race) plan_.has_policies = true;  // Its arms follow the run's stop token.
    const PlanData* const called = plan_called_by(added);
    if (called != nullptr) note_called(*called);
    sort_distinct(added.reads);
    if (added.compound) {
      added.cost = costs_;
      ++costs_;
    }
    if (added.compound && (added.compound->collects || (called != nullptr && called->collects())))
      plan_.first_after_collect = std::min(plan_.first_after_collect, first_node_affected_by(node));
    // A helper has the path of the node around it. It gets no parent, since that would be its own path.
    plan_.shape->nodes.push_back({.path = graph_.shown_path(node),
                                  .parent = added.helper ? "" : graph_.shown_path(parent),
                                  .kind = added.shown_kind != nullptr ? added.shown_kind : kind_name(added.kind),
                                  .hidden = added.helper});
  }

  void note_pause(std::uint32_t node) {
    plan_.can_pause = true;
    plan_.nodes[node].parks = can_park_inside(graph_, graph_.parent_of(node));
    plan_.parks = plan_.parks || plan_.nodes[node].parks;
    if (plan_.nodes[node].sleep) plan_.has_policies = true;  // It may need a Timer.
  }

  void note_called(const PlanData& called) noexcept {
    plan_.can_pause = plan_.can_pause || called.can_pause;
    plan_.parks = plan_.parks || called.parks;
    plan_.has_stream = plan_.has_stream || called.has_stream;
    plan_.has_policies = plan_.has_policies || called.has_policies;
    plan_.can_read_stop_token = plan_.can_read_stop_token || called.can_read_stop_token;
  }

  // A plan's call of itself has every node of the plan inside it.
  void spread_through_recursion() {
    if (graph_.calls.empty()) return;
    const bool any_waits = std::ranges::any_of(plan_.nodes, &PlanNode::waits);
    bool is_repeated = false;
    for (const GraphBuilder::Call& call : graph_.calls) {
      if (!plan_.nodes[call.node].is_recursion()) continue;
      for (std::uint32_t at = call.node; at != no_node; at = graph_.parent_of(at)) plan_.nodes[at].recurses = true;
      if (any_waits) mark_as_waiting(call.node);
      if (plan_.collects()) plan_.first_after_collect = 0;
      is_repeated = is_repeated || plan_.nodes[call.node].is_repeated_inside();
    }
    if (!is_repeated) return;
    for (PlanNode& node : plan_.nodes) node.repeated = true;
  }

  // Marks `node`, and every node around it, as one that can wait.
  void mark_as_waiting(std::uint32_t node) {
    for (std::uint32_t at = node; at != GraphBuilder::none; at = graph_.parent_of(at)) plan_.nodes[at].waits = true;
  }

  // Derives what follows from the nodes' policies. One pass sets `repeated`, since a node comes before those inside it.
  void note_policies() {
    std::set<std::string> resources;
    std::size_t arguments = 0;
    for (std::uint32_t index = 0; index < plan_.nodes.size(); ++index) {
      PlanNode& node = plan_.nodes[index];
      arguments += node.arguments.size();
      if (const std::uint32_t parent = graph_.parent_of(index); parent != GraphBuilder::none)
        node.repeated = plan_.nodes[parent].is_repeated_inside();
      if (waits_itself(node)) mark_as_waiting(index);
      if (node.function && node.function->can_read_stop_token()) plan_.can_read_stop_token = true;
      if (const PlanData* called = plan_called_by(node))
        resources.insert(called->resources.begin(), called->resources.end());
      if (!node.policy) continue;
      plan_.has_policies = true;
      resources.insert(node.policy->resources.begin(), node.policy->resources.end());
      while (plan_.in_order.size() < std::max(node.arguments.size(), node.policy->fallback_arguments.size()))
        plan_.in_order.push_back({0, static_cast<std::uint32_t>(plan_.in_order.size())});
    }
    spread_through_recursion();
    for (std::size_t index = 0; index < plan_.nodes.size(); ++index) {
      const PlanNode& node = plan_.nodes[index];
      // The span of a function leaves out the wait for a resource, so that wait does not count here.
      plan_.shape->nodes[index].waits =
          node.compound ? node.waits : node.policy && node.policy->call != Policy::Call::in_line;
    }
    // Steps point into this vector, so it must never reallocate.
    plan_.arguments.reserve(arguments);
    plan_.resources.assign(resources.begin(), resources.end());
  }

  void add_step(Block& block, std::uint32_t index) {
    PlanNode& node = plan_.nodes[index];
    block.waits = block.waits || node.waits;
    block.steps.push_back({.function = node.policy ? nullptr : node.function.get(),
                           .arguments = plan_.arguments.data() + plan_.arguments.size(),
                           .first_output = node.first_output,
                           .node = index});
    if (block.steps.back().function == nullptr) block.steps.back().task = block.tasks;
    if (block.steps.back().function == nullptr) ++block.tasks;
    block.recurses = block.recurses || node.recurses;
    plan_.arguments.insert(plan_.arguments.end(), node.arguments.begin(), node.arguments.end());
    if (!node.policy) return;
    for (const std::string& name : node.policy->resources) node.resources.push_back(plan_.resource_index(name));
  }

  // Records the predecessors of `node` in the plan, and returns their positions in `block`.
  std::vector<std::uint32_t> link_predecessors(std::uint32_t node, std::uint32_t block) {
    std::vector<std::uint32_t> before = graph_.nodes[node].after;
    for (const std::uint32_t first : before)
      plan_.nodes[node].order_only_slots.push_back(plan_.nodes[first].first_output);
    for (const std::uint32_t read : plan_.nodes[node].reads) {
      const GraphBuilder::Variable& variable = graph_.variables[read];
      if (variable.role == Role::output && graph_.nodes[variable.node].block == block) before.push_back(variable.node);
    }
    sort_distinct(before);
    for (std::uint32_t& predecessor : before) {
      plan_.nodes[node].predecessor_slots.push_back(plan_.nodes[predecessor].first_output);
      if (!plan_.nodes[predecessor].helper && !plan_.nodes[node].helper)
        plan_.shape->edges.emplace_back(predecessor, node);
      predecessor = position_[predecessor];
    }
    return before;
  }

  void add_block(std::uint32_t index) {
    const std::vector<std::uint32_t>& nodes = graph_.blocks[index].nodes;
    for (std::uint32_t i = 0; i < nodes.size(); ++i) position_[nodes[i]] = i;
    Predecessors predecessors;
    for (const std::uint32_t node : nodes) predecessors.push_back(link_predecessors(node, index));

    Ordering ordering = order_nodes(predecessors);
    if (!ordering.cycle.empty()) {
      std::string path;
      for (const std::uint32_t position : ordering.cycle) path += graph_.path_of(nodes[position]) + " -> ";
      throw GraphError("these nodes wait for each other in a cycle: " + path +
                       graph_.path_of(nodes[ordering.cycle[0]]));
    }

    Block& block = plan_.blocks.emplace_back();
    block.owner = graph_.blocks[index].owner;
    for (const std::uint32_t position : ordering.order) add_step(block, nodes[position]);
    block.strands = std::move(ordering.strands);
    for (Strand& strand : block.strands) {
      if (strand.predecessors == 0)
        block.first_strands.push_back(static_cast<std::uint32_t>(&strand - block.strands.data()));
      for (const Step& step : std::span(block.steps).subspan(strand.first_step, strand.end_step - strand.first_step)) {
        strand.waits = strand.waits || plan_.nodes[step.node].waits;
        strand.recurses = strand.recurses || plan_.nodes[step.node].recurses;
      }
    }
    block.successors = std::move(ordering.successors);
    block.results = graph_.blocks[index].results;
    block.first_cost = costs_;
    if (!block.strands.empty()) costs_ += 2 + static_cast<std::uint32_t>(block.strands.size());
  }

  // Returns the value for PlanVariable::source.
  std::string source_name(const GraphBuilder::Variable& variable) const {
    if (variable.role == Role::input || variable.role == Role::memory) return variable.name;
    if (variable.role == Role::constant) return "$constant" + std::to_string(variable.operand.slot);
    const PlanNode& owner = graph_.nodes[variable.node].plan;
    if (owner.helper && owner.kind == NodeKind::stream) return "";
    if (owner.helper && variable.name != "value") return variable.name;
    const std::string node = graph_.path_of(variable.node).substr(graph_.name.size() + 1);
    return variable.name == "value" && !graph_.input_names.contains(node) ? node : node + '.' + variable.name;
  }

  // Adds the variables to the plan and its schema. They get their slots in declaration order, as they did in the
  // builder, so the two layouts agree.
  void add_variables() {
    SchemaData& schema = plan_.schema;
    schema.name = graph_.name;
    schema.scopes = graph_.scopes;
    for (SchemaData::Scope& scope : schema.scopes) scope.slots = 0;
    for (const PlanNode& node : plan_.nodes) {
      if (is_loop(node.kind)) schema.scopes[node.compound->scope].repeated = node.is_repeated_inside();
      if (node.is_recursion() && node.repeated) schema.scopes[0].repeated = true;
    }
    schema.variables.reserve(graph_.variables.size() + graph_.outputs.size());
    plan_.shared_slots.resize(graph_.scopes.size());
    auto input = graph_.inputs.begin();
    for (const GraphBuilder::Variable& variable : graph_.variables) {
      plan_.variables.push_back(
          {.operand = variable.operand, .name = variable.name, .source = source_name(variable), .type = variable.type});
      if (variable.role == Role::constant) {
        plan_.variables.back().constant = &plan_.constants.slots()[variable.operand.slot].peek();
        continue;
      }
      if (!variable.type->held_inline) plan_.shared_slots[variable.scope].push_back(variable.operand.slot);
      const std::string& node = graph_.path_of(variable.node);
      if (schema.find(node, variable.name)) {
        throw GraphError(node + ": two of its variables are named " + in_quotes(variable.name));
      }
      std::optional<Value> default_value;
      if (variable.role == Role::input) {
        default_value = input->default_value;
        ++input;
      }
      plan_.variables.back().in_schema = schema.add(node, variable.name, std::move(default_value), variable.scope);
    }
  }

  // In State, each output appears as a variable of the graph that pulls from the output's source. An output that has
  // the name of an input gets no such variable.
  void add_outputs() {
    SchemaData& schema = plan_.schema;
    for (const GraphBuilder::Output& output : graph_.outputs) {
      const GraphBuilder::Variable& source = graph_.variables[output.variable];
      plan_.outputs.push_back(
          {output.name, source.operand, output.type, named_digest_of_variable(graph_, output.variable)});
      if (schema.find(graph_.name, output.name)) continue;
      const auto alias_index = schema.add(graph_.name, output.name, std::nullopt, 0);
      SchemaData::Variable& alias = schema.variables[alias_index];
      if (source.role == Role::constant) {
        alias.default_value = graph_.constants[source.operand.slot];
      } else {
        alias.pull = {schema.index_of(graph_.path_of(source.node), source.name), nullptr};
      }
    }
    std::ranges::sort(plan_.outputs, {}, &PlanOutput::name);
  }

  const Declarations& graph_;
  PlanData& plan_;
  std::uint32_t costs_ = 0;              // the Costs that have been given a position so far
  std::vector<std::uint32_t> position_;  // the position of each node in its block
};

}  // namespace

std::shared_ptr<const PlanData> compile(const Declarations& graph) {
  // make_shared would put the reference count beside the plan. Every submit() writes that count, so it must not share a
  // cache line with data that runs read.
  auto plan = std::make_unique<PlanData>(graph.constants.size());
  Compiler(graph, *plan).run();
  return plan;
}

}  // namespace cellflow::detail
