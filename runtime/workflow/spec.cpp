#include "runtime/workflow/spec.hpp"

#include <algorithm>
#include <cellflow/workflow.hpp>
#include <string_view>

#include "runtime/expression/operators.hpp"
#include "runtime/text/dates.hpp"
#include "runtime/text/json.hpp"
#include "runtime/text/text_fields.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

void add_expression(NodeParts& parts, const std::optional<Expression>& expression) {
  if (expression) parts.expressions.push_back(&*expression);
}

void add_expressions(NodeParts& parts, const Assignments& assignments) {
  for (const Assignment& assignment : assignments) parts.expressions.push_back(&assignment.value);
}

void add_expressions(NodeParts& parts, const Template& text) {
  for (const auto& piece : text) {
    if (const auto* expression = std::get_if<Expression>(&piece)) parts.expressions.push_back(expression);
  }
}

void add_expressions(NodeParts& parts, const CommandSpec& command) {
  for (const Template& argument : command.arguments) add_expressions(parts, argument);
  for (const NamedTemplate& variable : command.environment) add_expressions(parts, variable.text);
}

template <class Many>
void add_expressions(NodeParts& parts, const std::variant<std::monostate, Expression, Many>& given) {
  if (const auto* expression = std::get_if<Expression>(&given)) parts.expressions.push_back(expression);
  if (const auto* many = std::get_if<Many>(&given)) add_expressions(parts, *many);
}

void add_loop(NodeParts& parts, const LoopSpec& loop) {
  add_expressions(parts, loop.lists);
  add_expressions(parts, loop.carry);
  add_expressions(parts, loop.next);
  add_expression(parts, loop.yield);
  parts.bodies.push_back(&loop.nodes);
  for (const Assignment& list : loop.lists) parts.variables.push_back(&list.name);
  for (const Assignment& carried : loop.carry) parts.variables.push_back(&carried.name);
}

// add_parts() has one overload for each kind of node. An expression that is left out here does not order the node
// after the nodes that it names.
void add_parts(NodeParts& parts, const ExprSpec& expr) { parts.expressions.push_back(&expr.expression); }

void add_parts(NodeParts& parts, const MapSpec& map) { add_loop(parts, map.loop); }

void add_parts(NodeParts& parts, const ForSpec& for_each) { add_loop(parts, for_each.loop); }

void add_parts(NodeParts& parts, const WhileSpec& repeat) {
  parts.expressions.push_back(&repeat.condition);
  add_loop(parts, repeat.loop);
}

void add_parts(NodeParts& parts, const BranchSpec& branch) {
  for (const ArmSpec& arm : branch.arms) {
    add_expression(parts, arm.when);
    add_expression(parts, arm.yield);
    parts.bodies.push_back(&arm.nodes);
  }
}

void add_parts(NodeParts& parts, const IncludeSpec& include) { add_expressions(parts, include.with); }

void add_parts(NodeParts& parts, const CallSpec& call) {
  add_expressions(parts, call.with);
  add_expressions(parts, call.options.usage);
}

void add_parts(NodeParts& parts, const ExecSpec& exec) {
  add_expressions(parts, exec.command);
  add_expressions(parts, exec.input);
  add_expressions(parts, exec.options.usage);
}

void add_parts(NodeParts& parts, const WorkerSpec& worker) {
  add_expressions(parts, worker.command);
  add_expressions(parts, worker.with);
  add_expressions(parts, worker.options.usage);
}

void add_parts(NodeParts& parts, const PythonSpec& python) {
  add_expressions(parts, python.command);
  add_expressions(parts, python.with);
  add_expressions(parts, python.options.usage);
}

void add_parts(NodeParts& parts, const HttpSpec& http) {
  parts.expressions = http.request_expressions();
  add_expression(parts, http.yield);
  add_expressions(parts, http.with);
  add_expressions(parts, http.options.usage);
}

void add_parts(NodeParts& parts, const UpdateSpec& update) {
  add_expressions(parts, update.sets);
  add_expressions(parts, update.appends);
}

void add_parts(NodeParts& parts, const PauseSpec& pause) { parts.expressions.push_back(&pause.question); }

void add_parts(NodeParts& parts, const SleepSpec& sleep) {
  if (const auto* expression = std::get_if<Expression>(&sleep.time)) parts.expressions.push_back(expression);
}

void add_rows(NodeParts& parts, const RowsSpec& rows) {
  add_expressions(parts, rows.each);
  add_expression(parts, rows.where);
  add_expressions(parts, rows.outputs);
}

// Reads text as a value of the same type as `own`, which is the value that the file gives the param.
Value param_from_text(const Value& own, std::string_view text) {
  if (cel::is_string(own)) return text;
  if (cel::is_bool(own)) return parse_bool(text);
  Value value;
  try {
    value = parse_json(text);
  } catch (const Error&) {
    value = text;
  }
  if (!own.is_null() && value.kind() != own.kind() && !(cel::is_number(own) && cel::is_number(value)))
    throw Error("expected a value like " + cel::describe(own) + ", not " + shown(text));
  return value;
}

}  // namespace

std::vector<cel::NameUse> Expression::outside_names() const {
  std::vector<cel::NameUse> uses = cel::free_names(syntax);
  std::erase_if(uses, [&](const cel::NameUse& use) { return std::ranges::count(locals, use.name) != 0; });
  return uses;
}

std::vector<const Expression*> HttpSpec::request_expressions() const {
  NodeParts parts;
  add_expressions(parts, url);
  add_expressions(parts, query);
  for (const NamedTemplate& header : headers) add_expressions(parts, header.text);
  add_expressions(parts, json);
  add_expressions(parts, body);
  return parts.expressions;
}

Map params_of(const WorkflowSpec& spec, const Map& replaced, bool from_text) {
  Map params = spec.params;
  for (const auto& [name, given] : replaced) {
    const Value* own = spec.params.find(name);
    if (own == nullptr)
      throw WorkflowError(spec.files[0] + ": unknown param " + in_quotes(name) + advice(name, keys_of(spec.params)));
    try {
      Value value = from_text ? param_from_text(*own, given.as_string()) : given.plain();
      if (spec.date_params.contains(name) && cel::is_string(value)) value = date_param(value.as_string());
      params.set(name, cel::is_double(*own) && cel::is_number(value) ? Value(cel::to_double(value, {})) : value);
    } catch (const Error& error) {
      throw WorkflowError(spec.files[0] + ": the param " + in_quotes(name) + ": " + error.what());
    }
  }
  return params;
}

void check_gives_one_map(const WorkflowSpec& spec, const std::string& use) {
  if (!spec.rows.each.empty())
    spec.rows.each[0].name.where.fail(use + " gives one row, so it cannot have \"each\" at its top");
  if (spec.rows.record) spec.rows.record->where().fail(use + " cannot keep all; list the columns to keep");
}

const char* name_of_kind(const KindSpec& kind) {
  return std::visit([]<class Kind>(const Kind& /*spec*/) { return Kind::keys.front().name; }, kind);
}

NodeParts parts_of(const NodeSpec& node) {
  NodeParts parts;
  std::visit([&](const auto& kind) { add_parts(parts, kind); }, node.kind);
  add_expression(parts, node.policies.fallback);
  return parts;
}

bool updates_memory(const NodeSpec& node) {
  if (std::holds_alternative<UpdateSpec>(node.kind)) return true;
  const auto has_update = [](const std::vector<NodeSpec>* body) { return std::ranges::any_of(*body, updates_memory); };
  return std::ranges::any_of(parts_of(node).bodies, has_update);
}

std::vector<const Expression*> output_expressions(const WorkflowSpec& spec) {
  NodeParts parts;
  add_rows(parts, spec.rows);
  for (const ResultSpec& result : spec.results) add_rows(parts, result.rows);
  return parts.expressions;
}

}  // namespace cellflow::detail
