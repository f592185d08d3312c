#include "runtime/graph/named_wiring.hpp"

#include <algorithm>
#include <string_view>
#include <vector>

#include "state/encoding/binary.hpp"

namespace cellflow::detail {
namespace {

class NamedWiring {
 public:
  NamedWiring(const GraphBuilder::Declarations& graph, std::uint32_t node) noexcept : graph_(graph), node_(node) {
    const PlanNode& planned = graph.nodes[node].plan;
    for (const std::uint32_t earlier : graph.nodes[node].after)
      add(digest(std::string_view(graph.shown_path(earlier))));
    if (planned.compound) {
      add_compound(planned, *planned.compound);
    } else {
      add_variables(planned.reads);
    }
  }

  std::uint64_t hash() const noexcept { return hash_; }

 private:
  void add(std::uint64_t number) noexcept { hash_ = combine_digests(hash_, number); }

  void add_variables(const std::vector<std::uint32_t>& variables) noexcept {
    add(variables.size());
    for (const std::uint32_t variable : variables) add(named_digest_of_variable(graph_, variable));
  }

  // The start of a stage is among the reads of the loop around it.
  void add_operand(const Operand& operand) noexcept {
    for (std::uint32_t reader = node_; reader != no_node; reader = graph_.parent_of(reader)) {
      for (const std::uint32_t variable : graph_.nodes[reader].plan.reads) {
        if (graph_.variables[variable].operand != operand) continue;
        add(named_digest_of_variable(graph_, variable));
        return;
      }
    }
  }

  void add_compound(const PlanNode& planned, const Compound& compound) noexcept {
    for (const ListSource& list : compound.lists) add(named_digest_of_variable(graph_, list.variable));
    for (const Operand& start : compound.starts) add_operand(start);
    for (const Operand& argument : planned.arguments) add_operand(argument);
    for (const std::uint32_t block : compound.blocks) add_variables(graph_.blocks[block].result_variables);
    if (!planned.policy) return;
    for (const Operand& argument : planned.policy->fallback_arguments) add_operand(argument);
  }

  const GraphBuilder::Declarations& graph_;
  const std::uint32_t node_;
  std::uint64_t hash_ = 0;
};

}  // namespace

std::uint64_t named_digest_of_variable(const GraphBuilder::Declarations& graph, std::uint32_t variable) noexcept {
  const GraphBuilder::Variable& known = graph.variables[variable];
  const auto role = static_cast<std::uint64_t>(known.role);
  if (known.node == no_node) return combine_digests(role, digest(std::string_view(known.name)));
  const PlanNode& owner = graph.nodes[known.node].plan;
  std::uint64_t position = known.operand.slot;  // The items are the first slots of a frame.
  if (known.role == GraphBuilder::Role::output) position = variable - owner.first_output_variable;
  if (known.role == GraphBuilder::Role::carried) {
    const std::vector<std::uint32_t>& slots = owner.compound->carried_slots;
    position = static_cast<std::uint64_t>(std::ranges::find(slots, known.operand.slot) - slots.begin());
  }
  return combine_digests(combine_digests(role, position), digest(std::string_view(graph.shown_path(known.node))));
}

std::uint64_t named_wiring_of(const GraphBuilder::Declarations& graph, std::uint32_t node) noexcept {
  return NamedWiring(graph, node).hash();
}

}  // namespace cellflow::detail
