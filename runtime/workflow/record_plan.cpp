#include "runtime/workflow/record_plan.hpp"

#include <array>
#include <cmath>
#include <utility>

#include "runtime/expression/operators.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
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

// A program gets a timestamp or a duration as its text, and an optional as what it holds.
Node as_plain_data(ValueGraph& graph, const Node& value) {
  return graph.helper(
      {value}, function_of([](cel::Scope& scope) { return without_objects(scope.arguments[0].in(scope.levels)); }));
}

void check_fits_json(const Value& value) {
  if (cel::is_double(value) && !std::isfinite(value.as<double>()))
    throw Error("an output is NaN or an infinity, which JSON cannot hold");
  if (cel::is_list(value)) {
    for (const Value& item : value.as_list()) check_fits_json(item);
  } else if (cel::is_map(value)) {
    for (const auto& entry : value.as_map()) check_fits_json(entry.second);
  }
}

// A server gives JSON. A run whose output does not fit must fail before it has changed its session.
Node as_json_data(ValueGraph& graph, const Node& value) {
  return graph.helper({value}, function_of([](cel::Scope& scope) {
                        Value plain = without_objects(scope.arguments[0].in(scope.levels));
                        check_fits_json(plain);
                        return plain;
                      }));
}

void declare_named_outputs(const WorkflowSpec& spec, ValueGraph& graph, Lowering& lowering, const NameScope& scope,
                           bool is_served) {
  for (const auto& [name, expression] : spec.rows.outputs) {
    try {
      Node value = lowering.value(expression, scope, "outputs." + name.text).variable;
      if (is_served) {
        value = as_json_data(graph, value);
      } else if (spec.makes_objects) {
        value = as_plain_data(graph, value);
      }
      graph.output(name.text, value);
    } catch (const GraphError& error) {
      name.where.fail(error.what());
    }
  }
}

// A table is data that may be brought up to date while a run waits, and so is no part of the plan's version.
// A batch's run has other outputs than a server's, so neither may take over the other's.
Map source_traits(const WorkflowSpec& spec, const Map& params, bool is_for_batch) {
  Map traits{{"the run", Map{{"use", is_for_batch ? "a batch" : "a request"}}}};
  for (const auto& [subject, aspects] : spec.traits) {
    if (!subject.starts_with("the table ")) traits.set(subject, aspects);
  }
  for (const auto& [name, value] : params) traits.set("the param " + in_quotes(name), Map{{"value", value.to_json()}});
  return traits;
}

}  // namespace

RecordPlan::RecordPlan(const WorkflowSpec& spec, ValueGraph& graph, Lowering& lowering, const Settings& settings)
    : layout_(spec.layout), plan_(compile(spec, graph, lowering, settings)) {}

Plan RecordPlan::compile(const WorkflowSpec& spec, ValueGraph& graph, Lowering& lowering, const Settings& settings) {
  const bool is_for_batch = settings.declare_outputs != nullptr;
  const bool has_place = is_for_batch && spec.uses_place;
  std::vector<Node> variables;
  const auto declare = [&](const InputField& field) {
    input_names_.push_back(field.name);
    variables.push_back(is_for_batch ? graph.input(field.name, conform<Value>, field.default_value)
                                     : add_input(graph, field));
  };
  for (const InputField& field : layout_.fields) declare(field);
  if (layout_.whole_record || !layout_.record_keys.empty() || has_place) {
    declare({.name = "record", .type = InputField::Type::map});
  } else {
    variables.emplace_back();
  }
  NameScope scope = lowering.top_scope(spec, settings.params, variables);
  if (has_place) {
    declare({.name = "input_file_of_record"});
    declare({.name = "input_line_of_record"});
    Lowering::declare_place(spec, {variables[layout_.size()], variables.back()}, scope);
  }
  if (spec.memory) lowering.use_memory(spec, scope);

  // The inputs were declared first, so their slots are their positions.
  const auto early_term = [&](const std::optional<Expression>& expression, const char* label) {
    if (!expression) return EarlyTerm();
    Binder names = lowering.binder(scope);
    EarlyTerm early{.term = names.compile(*expression, label).term};
    for (const Node& argument : names.arguments())
      early.arguments.push_back({.level = 0, .slot = graph.slot_of(argument)});
    return early;
  };
  filter_ = early_term(spec.filter, "where");
  session_ = early_term(spec.session, "session");

  lowering.nodes(spec.nodes, scope);
  if (is_for_batch) {
    settings.declare_outputs(scope);
  } else {
    declare_named_outputs(spec, graph, lowering, scope, settings.saves_outputs);
  }
  graph.set_source(source_traits(spec, settings.params, is_for_batch));
  if (settings.saves_outputs) graph.save_outputs();
  return graph.compile();
}

Value RecordPlan::EarlyTerm::evaluate(const List& values) const {
  std::vector<Slot> frame(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) frame[i].publish(values[i]);
  Slot* const level = frame.data();
  cel::Scope scope(arguments.data(), &level, nullptr);
  return term->value(scope);
}

List RecordPlan::values_of(const Map& record) const {
  List values(layout_.size());
  layout_.read(Value(record).plain(), values.data());
  return values;
}

bool RecordPlan::is_kept(const List& values) const {
  return !filter_.term || cel::to_bool(filter_.evaluate(values), "where");
}

std::string RecordPlan::session_of(const List& values) const {
  constexpr std::size_t longest = 1024;
  if (!session_.term) return "";
  const Value id = session_.evaluate(values);
  if (cel::is_number(id) && !cel::is_double(id)) return id.to_json();
  if (cel::is_string(id) && !id.as_string().empty() && id.as_string().size() <= longest) return id.as<std::string>();
  throw Error("session: expected an integer, or a string of 1 to " + std::to_string(longest) + " bytes, not " +
              cel::describe(id));
}

Inputs RecordPlan::inputs_of(const List& values) const {
  Inputs inputs;
  for (const std::string& name : input_names_) inputs.emplace_back(name, values[inputs.size()]);
  return inputs;
}

}  // namespace cellflow::detail
