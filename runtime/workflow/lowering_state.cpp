// The members of Lowering for the memory, and for pauses and sleeps.
#include <algorithm>
#include <chrono>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "runtime/expression/operators.hpp"
#include "runtime/text/time_text.hpp"
#include "runtime/workflow/lowering.hpp"
#include "state/encoding/expression_values.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

// Finds the fields of the memory that some expressions can read. Only those are put together for them, so a long list
// costs nothing where it is only appended to.
class FieldsRead {
 public:
  explicit FieldsRead(const MemorySpec& memory) noexcept : memory_(memory) {}

  void add(const Expression& expression) {
    std::set<std::size_t> offsets;
    for (const cel::NameUse& use : expression.outside_names()) {
      if (use.name == "memory") offsets.insert(use.offset);
    }
    if (!offsets.empty()) add(expression, expression.syntax, offsets);
    is_read_ = is_read_ || !offsets.empty();
  }

  bool is_read() const noexcept { return is_read_; }

  // Returns the fields by their layers, in the order of the file.
  std::vector<std::pair<std::string, std::vector<std::string>>> by_layer() const {
    std::vector<std::pair<std::string, std::vector<std::string>>> layers;
    for (const std::string& field : keys_of(memory_.defaults)) {
      if (!fields_.contains(field)) continue;
      const std::string layer = field.substr(0, field.find('.'));
      auto known = std::ranges::find(layers, layer, [](const auto& each) { return each.first; });
      if (known == layers.end()) known = layers.insert(known, {layer, {}});
      known->second.push_back(field);
    }
    return layers;
  }

 private:
  void add(const Expression& whole, const cel::Syntax& syntax, const std::set<std::size_t>& offsets) {
    using Kind = cel::Syntax::Kind;
    const auto is_memory = [&](const cel::Syntax& part) {
      return part.kind == Kind::name && offsets.contains(part.offset);
    };
    const auto is_layer = [&](const cel::Syntax& part) {
      return part.kind == Kind::select && is_memory(part.parts[0]);
    };
    if (syntax.kind == Kind::select && is_layer(syntax.parts[0])) {
      const std::string field = syntax.parts[0].text + '.' + syntax.text;
      memory_.default_of(field, whole.where(syntax.parts[0].parts[0].offset));
      fields_.insert(field);
    } else if (is_layer(syntax)) {
      if (!add_all(syntax.text + '.')) memory_.default_of(syntax.text, whole.where(syntax.parts[0].offset));
    } else if (is_memory(syntax)) {
      add_all("");
    } else {
      for (const cel::Syntax& part : syntax.parts) add(whole, part, offsets);
    }
  }

  // Returns whether any field starts with `prefix`.
  bool add_all(const std::string& prefix) {
    bool found = false;
    for (const auto& field : memory_.defaults) {
      if (!field.first.starts_with(prefix)) continue;
      fields_.insert(field.first);
      found = true;
    }
    return found;
  }

  const MemorySpec& memory_;
  std::set<std::string> fields_;
  bool is_read_ = false;
};

double seconds_to_sleep(const Value& time) {
  if (const auto* span = object_in<TimeSpan>(time)) return static_cast<double>(span->nanoseconds) / 1e9;
  std::optional<Timestamp> end;
  if (const auto* given = object_in<Timestamp>(time)) end = *given;
  if (cel::is_string(time)) end = parse_iso_timestamp(time.as_string());
  if (!end) throw Error("a sleep takes a duration or a timestamp, not " + cel::describe(time));
  const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
  return static_cast<double>(end->seconds) + (static_cast<double>(end->nanoseconds) / 1e9) - now.count();
}

}  // namespace

// NOLINTBEGIN(bugprone-unchecked-optional-access): these are called only for a scope that has a memory
void Lowering::use_memory(const WorkflowSpec& spec, NameScope& scope) {
  graph_.use_memory(spec.memory->manager);
  scope.declare({"memory", spec.where}, "the memory").is_unreadable = true;
  scope.memory = {.spec = &*spec.memory, .version = graph_.memory(), .readers = output_expressions(spec)};
}

void Lowering::bind_memory(NameScope& scope) {
  FieldsRead fields(*scope.memory->spec);
  for (const Expression* reader : scope.memory->readers) fields.add(*reader);
  if (!fields.is_read()) return;
  const auto as_value = [layers = fields.by_layer()](cel::Scope& values) -> Value {
    const auto& memory = read<Memory>(values.arguments[0].in(values.levels));
    Map all;
    for (const auto& [layer, names] : layers) {
      Map of_layer;
      for (const std::string& name : names) of_layer.set(name.substr(layer.size() + 1), memory.at(name));
      all.set(layer, std::move(of_layer));
    }
    return all;
  };
  scope.rebind_memory() = {.role = "the memory",
                           .variable = graph_.helper({scope.memory->version}, function_of(as_value)),
                           .shape = cel::Shape::other,
                           .origin = scope.memory->origin};
}

void Lowering::bind_latest_memory(NameScope& scope) {
  scope.memory->version = graph_.memory();
  bind_memory(scope);
}

// A node can be declared after an update that is below it in the file, so each is told which version it sees.
void Lowering::nodes_with_memory(const std::vector<NodeSpec>& nodes, NameScope& scope,
                                 const std::vector<Binding*>& bindings) {
  std::map<std::uint32_t, NameScope::MemoryInScope> after_update;  // by the update's position
  const bool has_updates = std::ranges::any_of(nodes, updates_memory);
  if (has_updates) scope.memory->version = graph_.memory();
  for (const std::uint32_t position : order_of(nodes)) {
    NameScope own(&scope);
    const auto next_update = after_update.lower_bound(position);
    if (next_update != after_update.begin()) own.memory = std::prev(next_update)->second;
    own.memory->readers = parts_of(nodes[position]).expressions;
    bind_memory(own);
    *bindings[position] = node(nodes[position], own);
    if (!updates_memory(nodes[position])) continue;
    after_update.insert({position, {own.memory->spec, graph_.memory(), bindings[position]->origin}});
  }
  if (has_updates) scope.memory->origin = after_update.rbegin()->second.origin;
  // The names around a body that has no update stay as they are. At the top, the outputs have none yet.
  if (has_updates) {
    bind_latest_memory(scope);
  } else if (current_ == &top_) {
    bind_memory(scope);
  }
}
// NOLINTEND(bugprone-unchecked-optional-access)

Binding Lowering::lower(const UpdateSpec& update, const NodeSpec& /*spec*/, const NameScope& scope) {
  Binder names = binder(scope);
  names.add_argument(graph_.memory());
  if (scope.memory && !scope.memory->origin.empty()) current_->uses.insert(scope.memory->origin);
  NamedTerms sets = compile(update.sets, names, "update");
  NamedTerms appends = compile(update.appends, names, "append");
  auto changes = [sets = std::move(sets), appends = std::move(appends)](cel::Scope& values) -> Value {
    return List{evaluate(sets, values), evaluate(appends, values)};
  };
  const Node version =
      graph_.update(current_->label, names.arguments(), function_of(std::move(changes)), MemorySpec::skill);
  return {.constant = Value(), .variable = version};
}

Binding Lowering::lower(const PauseSpec& pause, const NodeSpec& /*spec*/, const NameScope& scope) {
  const Binding question = value(pause.question, scope, current_->label + ": pause");
  return {.variable = graph_.pause(current_->label, question.variable, pause.type)};
}

Binding Lowering::lower(const SleepSpec& sleep, const NodeSpec& /*spec*/, const NameScope& scope) {
  Node seconds;
  if (const auto* expression = std::get_if<Expression>(&sleep.time)) {
    Binder names = binder(scope);
    const std::string label = current_->label + ": sleep";
    auto in_seconds = [term = names.compile(*expression, label).term](cel::Scope& values) -> Value {
      return seconds_to_sleep(term->value(values));
    };
    seconds = graph_.helper(names.arguments(), function_of(std::move(in_seconds)));
  } else {
    seconds = graph_.constant(std::chrono::duration<double>(std::get<std::chrono::nanoseconds>(sleep.time)).count());
  }
  return {.variable = graph_.sleep(current_->label, seconds)};
}

}  // namespace cellflow::detail
