#include <array>
#include <cellflow/workflow.hpp>
#include <utility>

#include "runtime/expression/operators.hpp"
#include "runtime/graph/value_graph.hpp"
#include "runtime/workflow/lowering.hpp"
#include "runtime/workflow/spec.hpp"

namespace cellflow {
namespace detail {

// The data that the copies of one Workflow share.
struct LoadedWorkflow {
  Plan plan;
  RecordLayout layout;
  std::vector<std::string> warnings;
  cel::TermPointer filter;                // the file's "where", or null
  std::vector<Operand> filter_arguments;  // positions in a single frame that holds the record's values
};

namespace {

template <InputField::Type Kind, bool Nullable>
Value conform_input(const Value& given) {
  return Nullable && given.is_null() ? given : InputField{.type = Kind}.typed(given.plain());
}

// A Conform is a plain function pointer, so each input type needs one function that accepts null and one that does not.
template <std::size_t... Kinds>
Conform conform_for(InputField::Type type, bool nullable, std::index_sequence<Kinds...> /*all*/) {
  constexpr std::array<std::array<Conform, 2>, sizeof...(Kinds)> table{
      {{conform_input<static_cast<InputField::Type>(Kinds), false>,
        conform_input<static_cast<InputField::Type>(Kinds), true>}...}};
  return table.at(static_cast<std::size_t>(type)).at(nullable ? 1 : 0);
}

Node add_input(ValueGraph& graph, const InputField& field) {
  const bool nullable = field.default_value && field.default_value->is_null();
  const Conform conform = conform_for(field.type, nullable, std::make_index_sequence<InputField::type_names.size()>());
  return graph.input(field.name, conform, field.default_value);
}

bool uses_record(const RecordLayout& layout) noexcept { return layout.whole_record || !layout.record_keys.empty(); }

// A program gets a timestamp or a duration as its text, and an optional as what it holds.
Node as_plain_data(ValueGraph& graph, const Node& value) {
  return graph.helper(
      {value}, function_of([](cel::Scope& scope) { return without_objects(scope.arguments[0].in(scope.levels)); }));
}

LoadedWorkflow lower(const WorkflowSpec& spec, const WorkflowOptions& options) {
  check_gives_one_map(spec, "a workflow that a program loads");
  ValueGraph graph(spec.name);
  Lowering lowering(graph, options.functions);
  std::vector<Node> variables;
  variables.reserve(spec.layout.fields.size() + 1);
  for (const InputField& field : spec.layout.fields) variables.push_back(add_input(graph, field));
  variables.push_back(uses_record(spec.layout) ? add_input(graph, {.name = "record", .type = InputField::Type::map})
                                               : Node());
  NameScope scope = lowering.top_scope(spec, params_of(spec, options.params, false), variables);

  // The inputs were declared first, so their slots are their positions.
  Binder names = lowering.binder(scope);
  cel::TermPointer filter = spec.filter ? names.compile(*spec.filter, "where").term : nullptr;
  std::vector<Operand> arguments;
  for (const Node& argument : names.arguments()) arguments.push_back({.level = 0, .slot = graph.slot_of(argument)});

  lowering.nodes(spec.nodes, scope);
  for (const auto& [name, expression] : spec.rows.outputs) {
    try {
      const Node value = lowering.value(expression, scope, "outputs." + name.text).variable;
      graph.output(name.text, spec.makes_objects ? as_plain_data(graph, value) : value);
    } catch (const GraphError& error) {
      name.where.fail(error.what());
    }
  }
  return {.plan = graph.compile(),
          .layout = spec.layout,
          .warnings = lowering.warnings(),
          .filter = std::move(filter),
          .filter_arguments = std::move(arguments)};
}

// Whether the file's "where" keeps the record that has these values.
bool passes(const LoadedWorkflow& workflow, const List& values) {
  if (!workflow.filter) return true;
  std::vector<Slot> frame(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) frame[i].publish(values[i]);
  Slot* const level = frame.data();
  cel::Scope scope(workflow.filter_arguments.data(), &level, nullptr);
  return cel::to_bool(workflow.filter->value(scope), "where");
}

}  // namespace
}  // namespace detail

Workflow Workflow::load(const std::string& path, const WorkflowOptions& options) {
  return Workflow(std::make_shared<const detail::LoadedWorkflow>(detail::lower(*detail::read_workflow(path), options)));
}

const Plan& Workflow::plan() const noexcept { return loaded_->plan; }

const std::vector<std::string>& Workflow::warnings() const noexcept { return loaded_->warnings; }

std::optional<Inputs> Workflow::inputs(const Map& record) const {
  const detail::RecordLayout& layout = loaded_->layout;
  List values(layout.size());
  try {
    layout.read(Value(record).plain(), values.data());
    if (!detail::passes(*loaded_, values)) return std::nullopt;
  } catch (const Error& error) {
    throw InputError(plan().name() + ": " + error.what());
  }
  Inputs inputs;
  for (const detail::InputField& field : layout.fields) inputs.emplace_back(field.name, values[inputs.size()]);
  if (detail::uses_record(layout)) inputs.emplace_back("record", values.back());
  return inputs;
}

}  // namespace cellflow
