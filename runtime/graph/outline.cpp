#include "runtime/graph/outline.hpp"

#include <algorithm>
#include <cstdint>
#include <map>
#include <utility>

#include "runtime/graph/plan_data.hpp"

namespace cellflow::detail {
namespace {

using BoxIds = std::set<std::string>;

// Visits the nodes in an order in which they could run, and keeps track of the boxes from which each value comes.
class Outliner {
 public:
  explicit Outliner(const PlanData& plan) : plan_(plan) {
    for (const PlanInput& input : plan.inputs)
      sources_of({main_level, input.slot}) = {add({"input " + input.name, input.name, "input", ""})};
    add_block(plan.blocks[0], main_level, "");
    for (const PlanOutput& output : plan.outputs)
      add({"output " + output.name, output.name, "output", "", sources_of(output.operand)});
  }

  std::deque<OutlineItem> outline;

 private:
  const std::string& add(OutlineItem item) { return outline.emplace_back(std::move(item)).id; }
  BoxIds& sources_of(const Operand& operand) { return sources_[{operand.level, operand.slot}]; }
  void add_sources(const Operand& operand, BoxIds& uses) { uses.merge(BoxIds(sources_of(operand))); }

  void add_block(const Block& block, std::uint32_t level, const std::string& parent) {
    for (const Step& step : block.steps) add_node(step.node, level, parent);
  }

  // A helper has no box. What reads it gets arrows from all that the helper has read.
  void add_node(std::uint32_t index, std::uint32_t level, const std::string& parent) {
    const PlanNode& node = plan_.nodes[index];
    const PlanShape::Node& shape = plan_.shape->nodes[index];
    const std::string id = "node " + std::to_string(index);
    BoxIds uses = order_only_sources(node, level);
    if (node.compound && !node.compound->blocks.empty()) {
      add_inside(node, level, node.helper ? parent : id, uses);
    } else {
      for (const std::uint32_t read : node.reads) add_sources(plan_.variables[read].operand, uses);
    }
    for (const PlanVariable& output : plan_.outputs_of(node))
      sources_of(output.operand) = node.helper ? uses : BoxIds{id};
    if (!node.helper) add({id, shape.path.substr(shape.path.rfind('.') + 1), std::string(shape.kind), parent, uses});
  }

  BoxIds order_only_sources(const PlanNode& node, std::uint32_t level) {
    BoxIds all;
    for (const std::uint32_t slot : node.predecessor_slots) add_sources({level, slot}, all);
    for (const std::uint32_t read : node.reads) {
      for (const std::string& id : sources_of(plan_.variables[read].operand)) all.erase(id);
    }
    return all;
  }

  // An item comes from its list, and a carried value from its start. The node's own box stands for its results.
  void add_inside(const PlanNode& node, std::uint32_t level, const std::string& id, BoxIds& uses) {
    const Compound& compound = *node.compound;
    const std::uint32_t inner = node.kind >= NodeKind::map ? level + 1 : level;
    for (const ListSource& list : compound.lists)
      sources_of(plan_.variables[list.item].operand) = sources_of(list.list);
    for (std::size_t i = 0; i < compound.starts.size(); ++i)
      sources_of({inner, compound.carried_slots[i]}) = sources_of(compound.starts[i]);
    if (compound.ends != nullptr) add_sources(compound.sink, uses);
    if (node.policy) {
      for (const Operand& argument : node.policy->fallback_arguments) add_sources(argument, uses);
    }
    for (const std::uint32_t block : compound.blocks) {
      add_block(plan_.blocks[block], inner, id);
      for (const Operand& result : plan_.blocks[block].results) add_sources(result, uses);
    }
  }

  const PlanData& plan_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, BoxIds> sources_;  // by level and slot
};

}  // namespace

std::deque<OutlineItem> outline_of(const PlanData& plan) { return Outliner(plan).outline; }

}  // namespace cellflow::detail
