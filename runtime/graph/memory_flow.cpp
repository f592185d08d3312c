// The members of GraphBuilder that pass the memory from node to node as an ordinary value. Each block knows the
// variable that holds its latest version of the memory. A sequential loop carries the memory, and a branch yields it,
// only if a node inside needs that.
#include <algorithm>
#include <cellflow/error.hpp>
#include <cellflow/value.hpp>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <typeinfo>
#include <utility>

#include "runtime/graph/graph_builder.hpp"
#include "runtime/graph/memory_update.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

bool is_sequential(NodeKind kind) noexcept { return kind == NodeKind::for_each || kind == NodeKind::while_loop; }

}  // namespace

void GraphBuilder::use_memory(const MemoryManager& manager) {
  if (graph_.memory) throw GraphError(graph_.name + ": use_memory() was called twice");
  if (current_block_ != 0)
    throw GraphError(graph_.name + ": use_memory() was called inside a body; call it at the top");
  Value initial = wrap<Memory>(manager.initial());
  const std::uint32_t variable = add_variable(Role::memory, none, 0, variable_type<Memory>).variable_;
  graph_.variables[variable].name = "$memory";
  graph_.blocks[0].memory = variable;
  graph_.memory = PlanMemory{
      .manager = ManagerData::of(manager), .initial = std::move(initial), .first_slot = operand(variable).slot};
}

std::uint32_t GraphBuilder::memory_in(std::uint32_t block) {
  if (!graph_.memory) throw GraphError(graph_.name + " has no memory; call use_memory() first");
  if (graph_.blocks[block].memory != none) return graph_.blocks[block].memory;
  const std::uint32_t owner = graph_.blocks[block].owner;
  if (graph_.nodes[owner].carried_memory != none) return graph_.nodes[owner].carried_memory;
  const std::uint32_t outer = memory_in(graph_.nodes[owner].block);
  if (!is_sequential(plan_node(owner).kind)) return outer;
  const std::uint32_t carried = add_carried_from(owner, lift(owner, outer), variable_type<Memory>).variable_;
  graph_.variables[carried].name = "carried_memory";
  graph_.nodes[owner].carried_memory = carried;
  return carried;
}

Node GraphBuilder::memory() { return handle(memory_in(current_block_)); }

void GraphBuilder::check_may_update(const std::string& subject) const {
  std::uint32_t at = current_block_;
  while (at != 0) {
    const DeclaredBlock& block = graph_.blocks[at];
    const std::string& owner = graph_.path_of(block.owner);
    if (block.condition) throw GraphError(subject + " is in a condition of " + owner + ", which can only read memory");
    const NodeKind kind = graph_.nodes[block.owner].plan.kind;
    if (kind == NodeKind::stream)
      throw GraphError(subject + " is in the body of the stream " + owner + ", which can only read memory");
    if (kind == NodeKind::race)
      throw GraphError(subject + " is in an arm of the race " + owner +
                       ", which can only read memory; update with the race's result");
    if (kind == NodeKind::map) {
      throw GraphError(subject + " is in the body of the map " + owner +
                       ", which can only read memory; yield the value, and call update_each() on the map's result");
    }
    at = graph_.nodes[block.owner].block;
  }
}

Node GraphBuilder::add_update(std::string_view given_skill, const Node& source, const std::type_info& type,
                              const UpdateItems* items) {
  const std::string parent = graph_.path_of(graph_.blocks[current_block_].owner);
  const Variable& variable = graph_.variables[visible(source, parent + ": an update")];
  if (given_skill.empty() && variable.role != Role::output) {
    throw GraphError(parent + ": " + describe(source.variable_) + " is not a node, so its update must name a skill");
  }
  const std::string skill = given_skill.empty()
                                ? graph_.path_of(variable.node).substr(graph_.path_of(variable.node).rfind('.') + 1)
                                : std::string(given_skill);
  const std::string subject = parent + ": the update " + in_quotes(skill);
  check_may_update(subject);
  const std::uint32_t before = memory_in(current_block_);
  try {
    const std::type_info& taken = *manager()->skill(skill).output;
    if (taken != type && taken != typeid(Value) && type != typeid(Value))
      throw MemoryError("its handler takes " + type_name(taken) + ", not " + type_name(type));
  } catch (const MemoryError& error) {
    throw GraphError(subject + ": " + error.what());
  }

  std::string name = "update_" + skill;
  std::ranges::replace(name, '.', '_');
  unsigned& uses = update_names_[parent + '.' + name];
  ++uses;
  if (uses > 1) name += '_' + std::to_string(uses);
  const std::uint32_t node = open_node(NodeKind::update, name);
  plan_node(node).arguments = {operand(lift(node, before)), operand(lift(node, source.variable_))};
  return close_update(node, make_memory_update(manager(), skill, items));
}

Node GraphBuilder::add_update_node(std::string_view name, std::span<const Node> arguments,
                                   std::shared_ptr<const Function> function) {
  check_may_update("the update " + in_quotes(name));
  const std::uint32_t node = open_node(NodeKind::update, name);
  for (const Node& argument : arguments) plan_node(node).arguments.push_back(operand(read(node, argument)));
  return close_update(node, std::move(function));
}

Node GraphBuilder::close_update(std::uint32_t node, std::shared_ptr<const Function> function) {
  plan_node(node).function = std::move(function);
  graph_.blocks[current_block_].memory = add_node_output(node, variable_type<Memory>).variable_;
  graph_.variables.back().name = "memory";
  return close_node(node);
}

// Called as a node is closed. If the node carries or updates the memory, this gives it one more output, which is the
// memory as its bodies leave it.
void GraphBuilder::pass_memory_on(std::uint32_t node) {
  const std::shared_ptr<Compound> compound = plan_node(node).compound;
  if (!compound) return;
  const bool updates =
      std::ranges::any_of(compound->blocks, [&](std::uint32_t block) { return graph_.blocks[block].memory != none; });
  std::uint32_t unchanged = graph_.nodes[node].carried_memory;
  if (unchanged == none) {
    if (!updates) return;
    unchanged = memory_in(current_block_);
    // A branch with no otherwise() has an even number of blocks. It gets an empty last arm, to pass the memory on.
    if (compound->blocks.size() % 2 == 0) {
      open_block(node, false);
      close_block();
    }
  }
  for (const std::uint32_t index : compound->blocks) {
    DeclaredBlock& block = graph_.blocks[index];
    if (!block.condition) block.results.push_back(operand(lift(node, block.memory != none ? block.memory : unchanged)));
  }
  const std::uint32_t output = add_node_output(node, variable_type<Memory>).variable_;
  graph_.variables[output].name = "memory";
  graph_.nodes[node].passes_memory = true;
  if (updates) graph_.blocks[current_block_].memory = output;
}

}  // namespace cellflow::detail
