#include "runtime/graph/takes.hpp"

#include <algorithm>
#include <cellflow/error.hpp>
#include <cstdint>
#include <memory>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace cellflow::detail {
namespace {

using Declarations = GraphBuilder::Declarations;
using Role = GraphBuilder::Role;
using Take = GraphBuilder::Take;

// Returns the node in whose body the variable is made, or `none` for the graph's top.
std::uint32_t home_of(const Declarations& graph, std::uint32_t variable) {
  const GraphBuilder::Variable& known = graph.variables[variable];
  return known.role == Role::output ? graph.parent_of(known.node) : known.node;
}

// Checks the takes against all the other uses of their variables.
class TakeCheck {
 public:
  TakeCheck(const Declarations& graph, const PlanData& plan) : graph_(graph), plan_(plan) {
    for (const Take& take : graph.takes) readers_.try_emplace(take.variable);
    for (std::uint32_t node = 0; node < graph.nodes.size(); ++node) {
      for (const std::uint32_t read : plan.nodes[node].reads) note_reader(read, node);
    }
  }

  // Goes outwards from the taker, through each block that is around it and can see the variable.
  void check(const Take& take) {
    take_ = &take;
    if (graph_.variables[take.variable].role == Role::constant) refuse("every run needs a constant");
    const std::uint32_t home = home_of(graph_, take.variable);
    if (take.block == GraphBuilder::none) {
      if (std::ranges::count(graph_.nodes[take.node].plan.reads, take.variable) > 1)
        refuse("it also reads it in another place");
    } else {
      check_results(take.block, 1);
    }
    std::uint32_t block = take.block;
    for (std::uint32_t node = take.node; node != home; node = graph_.parent_of(node)) {
      check_can_enter(node, block);
      block = graph_.nodes[node].block;
      check_comes_last(node);
      check_results(block, 0);
    }
    if (home == GraphBuilder::none) return;
    if (graph_.variables[take.variable].role == Role::carried) check_carried(home, block);
  }

 private:
  void note_reader(std::uint32_t variable, std::uint32_t node) {
    if (const auto found = readers_.find(variable); found != readers_.end()) found->second.push_back(node);
  }

  [[noreturn]] void refuse(const std::string& why) const {
    const PlanVariable& variable = plan_.variables[take_->variable];
    const std::string name = variable.constant != nullptr
                                 ? "a constant"
                                 : graph_.path_of(graph_.variables[take_->variable].node) + '.' + variable.name;
    throw GraphError(graph_.path_of(take_->node) + " cannot take " + name + ": " + why);
  }

  // `block` is the block of `node` in which the value is taken, or `none` if the node takes it itself.
  void check_can_enter(std::uint32_t node, std::uint32_t block) const {
    const PlanNode& outer = plan_.nodes[node];
    const std::string& path = graph_.path_of(node);
    const Operand operand = plan_.variables[take_->variable].operand;
    if (outer.policy && outer.policy->retry.retries != 0) refuse("a retry of " + path + " would need it again");
    if (outer.policy && std::ranges::count(outer.policy->fallback_arguments, operand) != 0)
      refuse("the fallback of " + path + " needs it");
    if (block == GraphBuilder::none) return;
    if (is_loop(outer.kind)) refuse("every iteration of " + path + " needs it; carry it, or make it inside the loop");
    if (outer.kind == NodeKind::race) refuse("an arm of the race " + path + " can only borrow from outside");
    check_is_no_condition(block);
  }

  void check_is_no_condition(std::uint32_t block) const {
    if (graph_.blocks[block].condition) refuse("a condition can only borrow from outside");
  }

  void check_carried(std::uint32_t home, std::uint32_t block) const {
    check_is_no_condition(block);
    if (plan_.nodes[home].kind == NodeKind::in_order && plan_.nodes[graph_.parent_of(home)].compound->collects)
      refuse("after an item has failed, the next one would need it");
  }

  void check_results(std::uint32_t block, std::ptrdiff_t allowed) const {
    const GraphBuilder::DeclaredBlock& declared = graph_.blocks[block];
    if (std::ranges::count(declared.results, plan_.variables[take_->variable].operand) > allowed)
      refuse("it is also a result of " + graph_.path_of(declared.owner));
    if (block != 0) return;
    if (std::ranges::count(graph_.outputs, take_->variable, &GraphBuilder::Output::variable) != 0)
      refuse("it is an output");
    if (graph_.blocks[0].memory == take_->variable) refuse("it is the run's memory");
  }

  void check_comes_last(std::uint32_t node) const {
    const std::uint32_t block = graph_.nodes[node].block;
    std::unordered_set<std::uint32_t> others;
    for (const std::uint32_t reader : readers_.at(take_->variable)) {
      if (reader != node && graph_.nodes[reader].block == block) others.insert(reader);
    }
    std::unordered_set<std::uint32_t> seen;
    for (std::vector<std::uint32_t> left{node}; !left.empty() && !others.empty();) {
      const std::uint32_t later = left.back();
      left.pop_back();
      for (const std::uint32_t earlier : predecessors_of(later)) {
        others.erase(earlier);
        if (seen.insert(earlier).second) left.push_back(earlier);
      }
    }
    if (others.empty()) return;
    refuse(graph_.path_of(std::ranges::min(others)) + " reads it too, and does not come before " +
           graph_.path_of(node) + "; order the two with after(), or leave out take()");
  }

  std::vector<std::uint32_t> predecessors_of(std::uint32_t node) const {
    std::vector<std::uint32_t> found = graph_.nodes[node].after;
    for (const std::uint32_t read : plan_.nodes[node].reads) {
      const GraphBuilder::Variable& variable = graph_.variables[read];
      if (variable.role == Role::output && graph_.nodes[variable.node].block == graph_.nodes[node].block)
        found.push_back(variable.node);
    }
    return found;
  }

  const Declarations& graph_;
  const PlanData& plan_;
  std::unordered_map<std::uint32_t, std::vector<std::uint32_t>> readers_;  // of each variable that is taken
  const Take* take_ = nullptr;
};

// Writes the takes into the plan. So that a taker holds the last reference, the results from which its value comes are
// handed over too.
class TakeMarks {
 public:
  TakeMarks(const Declarations& graph, PlanData& plan) : graph_(graph), plan_(plan) {
    for (const auto& node : graph.nodes) {
      for (const std::uint32_t first : node.after) in_digests_.insert(plan.nodes[first].first_output_variable);
    }
  }

  void mark(const Take& take) {
    const std::uint32_t home = home_of(graph_, take.variable);
    for (std::uint32_t node = take.node; node != home; node = graph_.parent_of(node)) {
      plan_.nodes[node].taken.push_back(plan_.variables[take.variable].operand);
      if (in_digests_.contains(take.variable)) plan_.nodes[node].takes_what_others_digest = true;
    }
    if (take.block != GraphBuilder::none) hand_over(take.block, take.result);
    mark_variable(take.variable);
  }

  // Is called after every take has been marked.
  void let_items_move(const Take& take) {
    if (graph_.variables[take.variable].role != Role::item) return;
    PlanNode& loop = plan_.nodes[graph_.variables[take.variable].node];
    if (loop.compound->reshape == NodeBuilder::Reshape::filter) return;  // It still needs the items.
    loop.compound = std::make_shared<Compound>(*loop.compound);  // The graph and its other plans share the old one.
    for (ListSource& list : loop.compound->lists) {
      const bool owns_list = loop.kind == NodeKind::stream || loop.takes(list.list);
      list.is_in_digests = loop.kind != NodeKind::stream && loop.takes_what_others_digest;
      if (list.item == take.variable) list.moves_items = owns_list && list.reader->move_item != nullptr;
    }
  }

 private:
  void hand_over(std::uint32_t index, std::size_t result) {
    Block& block = plan_.blocks[index];
    block.hands_over.resize(block.results.size());
    block.hands_over[result] = true;
  }

  void mark_variable(std::uint32_t index) {
    bool& taken = plan_.schema.variables[plan_.variables[index].in_schema.value_or(0)].taken;
    if (std::exchange(taken, true)) return;
    const GraphBuilder::Variable& variable = graph_.variables[index];
    if (variable.node == GraphBuilder::none || !plan_.nodes[variable.node].compound) return;
    const PlanNode& node = plan_.nodes[variable.node];
    if (is_loop(node.kind)) return;  // An iteration's frame lets go of its values anyway.
    for (const std::uint32_t block : node.compound->blocks) {
      if (graph_.blocks[block].condition) continue;
      const std::size_t output = index - node.first_output_variable;
      mark_result(block, variable.role == Role::output ? output : carried_result(node, variable.operand));
    }
  }

  std::size_t carried_result(const PlanNode& stage, const Operand& carried) const {
    const std::vector<std::uint32_t>& slots = stage.compound->carried_slots;
    const auto from_end = static_cast<std::size_t>(slots.end() - std::ranges::find(slots, carried.slot));
    return graph_.blocks[stage.compound->blocks[0]].results.size() - from_end;
  }

  // Nothing reads a block's own variable once the block has ended, unless it is a result twice.
  void mark_result(std::uint32_t block, std::size_t result) {
    const std::vector<std::uint32_t>& results = graph_.blocks[block].result_variables;
    if (result >= results.size() || std::ranges::count(results, results[result]) != 1) return;
    if (home_of(graph_, results[result]) != graph_.blocks[block].owner) return;
    hand_over(block, result);
    mark_variable(results[result]);
  }

  const Declarations& graph_;
  PlanData& plan_;
  std::unordered_set<std::uint32_t> in_digests_;  // the variables that some node has in its order_only_slots
};

}  // namespace

void plan_takes(const Declarations& graph, PlanData& plan) {
  if (graph.takes.empty()) return;
  TakeCheck check(graph, plan);
  for (const Take& take : graph.takes) check.check(take);
  TakeMarks marks(graph, plan);
  for (const Take& take : graph.takes) marks.mark(take);
  for (const Take& take : graph.takes) marks.let_items_move(take);
}

}  // namespace cellflow::detail
