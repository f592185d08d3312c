#include "runtime/graph/node_inputs.hpp"

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <utility>

namespace cellflow::detail {
namespace {

// Each node's inputs have a scope of their own, so that no frame of a run grows by them.
void add_inputs_of(const PlanData& plan, const PlanNode& node, const std::string& path, SchemaData& schema) {
  const auto scope = static_cast<std::uint32_t>(schema.scopes.size());
  schema.scopes.push_back({.holds_inputs = true});
  std::map<std::pair<std::uint32_t, std::uint32_t>, const PlanVariable*> by_operand;
  for (const std::uint32_t read : node.reads) {
    const PlanVariable& variable = plan.variables[read];
    by_operand[{variable.operand.level, variable.operand.slot}] = &variable;
  }
  for (std::size_t i = 0; i < node.arguments.size(); ++i) {
    const std::string name = node.arguments.size() == 1 ? "input" : "input" + std::to_string(i);
    if (schema.find(path, name)) continue;  // The user has given that name to an output.
    const PlanVariable& source = *by_operand.at({node.arguments[i].level, node.arguments[i].slot});
    const std::size_t index = schema.add(path, name, std::nullopt, scope);
    if (source.constant != nullptr) schema.variables[index].default_value = *source.constant;
    if (source.in_schema) schema.variables[index].pull = {*source.in_schema, nullptr};
  }
}

}  // namespace

// A call needs none, since the inputs of the plan that it calls are its variables.
void add_node_inputs(const PlanData& plan, SchemaData& schema) {
  for (std::size_t index = 0; index < plan.nodes.size(); ++index) {
    const PlanNode& node = plan.nodes[index];
    if (!node.arguments.empty() && !node.helper && !node.compound)
      add_inputs_of(plan, node, plan.shape->nodes[index].path, schema);
  }
}

}  // namespace cellflow::detail
