#include "runtime/workflow/lowering.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <variant>

#include "runtime/expression/operators.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

// Reads one record, and publishes an output for each of the workflow's inputs and one for `record`.
class ReadInputs final : public Function {
 public:
  ReadInputs(std::size_t count, Lowering::ReadRecord read) noexcept : count_(count), read_(std::move(read)) {}

  void call(const Operand* arguments, Levels levels, Slot* outputs, NodeContext& context) const override {
    cel::Scope scope(arguments, levels, &context);
    std::array<Value, 8> few;  // Most workflows have so few inputs that no allocation is needed.
    List many(count_ > few.size() ? count_ : 0);
    Value* values = many.empty() ? few.data() : many.data();
    read_.one(scope, values);
    for (std::size_t i = 0; i < count_; ++i) outputs[i].publish(std::move(values[i]));
  }

  TileForm tile_form() const noexcept override { return read_.tile ? TileForm::pure : TileForm::none; }
  void call_tile(TileCall& call) const override { read_.tile(call); }

 private:
  std::size_t count_;
  Lowering::ReadRecord read_;
};

cel::Shape shape_of(InputField::Type type) noexcept {
  using Type = InputField::Type;
  if (type == Type::integer) return cel::Shape::integer;
  if (type == Type::real) return cel::Shape::real;
  return type == Type::any ? cel::Shape::unknown : cel::Shape::other;
}

}  // namespace

void Lowering::save_calls(std::shared_ptr<SavedCalls> saved_calls, std::optional<Node> record) {
  saved_calls_ = std::move(saved_calls);
  record_ = std::move(record);
}

Binder Lowering::binder(const NameScope& scope, const std::string& subject) {
  const std::string own = current_ == &top_ ? "the workflow" : "node " + in_quotes(current_->label);
  return {scope, subject.empty() ? own : subject, warnings_, current_->uses};
}

NamedTerms Lowering::compile(const Assignments& assignments, Binder& binder, const std::string& label) {
  NamedTerms terms;
  for (const auto& [name, expression] : assignments)
    terms.emplace_back(name.text, binder.compile(expression, label + '.' + name.text));
  return terms;
}

Binding Lowering::value(const Expression& expression, const NameScope& scope, const std::string& label,
                        Binder::Compile how) {
  Binder names = binder(scope);
  cel::Compiled compiled = names.compile(expression, label, how);
  const cel::Shape shape = compiled.shape;
  Node variable;
  if (const Value* constant = compiled.term->constant()) {
    variable = graph_.constant(*constant);
  } else if (expression.syntax.kind == cel::Syntax::Kind::name) {
    variable = names.arguments()[0];
  } else {
    variable = graph_.helper(names.arguments(), function_of_expression(std::move(compiled)));
  }
  return {.variable = variable, .shape = shape};
}

ValueGraph::Condition Lowering::condition(const Expression& expression, const NameScope& scope,
                                          const std::string& label) {
  Binder names = binder(scope);
  cel::Compiled compiled = names.compile(expression, label);
  cel::KernelPointer kernel = compiled.kernel ? cel::condition_kernel(compiled.kernel) : nullptr;
  auto test = [term = std::move(compiled.term), label](cel::Scope& values) -> Value {
    return cel::to_bool(term->value(values), label);
  };
  return graph_.condition(names.arguments(), function_of(std::move(test), std::move(kernel)));
}

NameScope Lowering::top_scope(const WorkflowSpec& spec, const Map& params, const std::vector<Node>& variables) {
  if (current_ == &top_) top_folder_ = spec.folder;
  NameScope scope(spec);
  const auto bind = [&](const Name& name, const char* role, std::size_t index, cel::Shape shape, bool in_outline) {
    const std::string origin = current_ == &top_ && in_outline ? "input " + name.text : "";
    scope.declare(name, role) = {.role = role, .variable = variables[index], .shape = shape, .origin = origin};
    if (!origin.empty()) outline_.push_back({.id = origin, .label = name.text, .kind = "input", .parent = ""});
  };
  const RecordLayout& layout = spec.layout;
  bind({"record", spec.where}, "the whole record", layout.fields.size(), cel::Shape::other,
       layout.whole_record || !layout.record_keys.empty());
  for (std::size_t i = 0; i < layout.fields.size(); ++i)
    bind(spec.input_names[i], "an input", i, shape_of(layout.fields[i].type), true);
  for (const Name& name : spec.param_names) {
    const Value& param = params.at(name.text);
    scope.declare(name, "a param") = {.role = "a param", .constant = param, .shape = cel::shape_of(param)};
  }
  for (const auto& [name, entries] : spec.tables)
    scope.declare(name, "a table") = {.role = "a table", .constant = entries, .shape = cel::Shape::table};
  for (const std::string& note : spec.notes) {
    if (std::ranges::count(warnings_, note) == 0) warnings_.push_back(note);
  }
  declare_secrets(spec, scope);
  return scope;
}

void Lowering::declare_place(const WorkflowSpec& spec, const std::pair<Node, Node>& place, NameScope& scope) {
  const auto declare = [&](const char* name, const Node& variable, cel::Shape shape) {
    if (scope.find(name) != nullptr) return;
    constexpr const char* role = "a built-in name";
    scope.declare({name, spec.where}, role) = {.role = role, .variable = variable, .shape = shape, .is_built_in = true};
  };
  declare("input_file", place.first, cel::Shape::other);
  declare("input_line", place.second, cel::Shape::integer);
}

Node Lowering::per_record(const WorkflowSpec& spec, const Map& params, const std::vector<Node>& arguments,
                          ReadRecord read, const MakeOutput& output) {
  std::vector<std::string> names;
  names.reserve(spec.layout.size());
  for (const Name& name : spec.input_names) names.push_back(name.text);
  names.emplace_back("record");
  const std::optional<std::pair<Node, Node>> place = read.place;
  const std::vector<Node> variables =
      graph_.helper(arguments, std::make_unique<ReadInputs>(names.size(), std::move(read)), names);
  const Node& reader = variables.front();  // Any output of a node stands for the node.

  NameScope scope = top_scope(spec, params, variables);
  if (place) declare_place(spec, *place, scope);
  const auto body = [&] {
    // Even a node that uses no input must run only for a record that could be read.
    nodes(spec.nodes, scope, &reader);
    return output(scope);
  };
  if (!spec.filter) return body();
  const ValueGraph::Arm kept{.condition = [&] { return condition(*spec.filter, scope, "where"); }, .body = body};
  const ValueGraph::Arm dropped{.body = [&] { return graph_.constant(Value()); }};
  return graph_.branch({kept, dropped});
}

// Several arms of one branch may each have a node with the same name. The later nodes become "name#2", "name#3", ...
std::string Lowering::unique_name(const std::string& name) {
  const std::string prefix = current_->id + '.';
  std::string unique = name;
  for (int copy = 2; ids_.contains(prefix + unique); ++copy) unique = name + '#' + std::to_string(copy);
  ids_.insert(prefix + unique);
  return unique;
}

void Lowering::nodes(const std::vector<NodeSpec>& nodes, NameScope& scope, const Node* first) {
  std::vector<Binding*> bindings;
  bindings.reserve(nodes.size());
  for (const NodeSpec& spec : nodes) bindings.push_back(&scope.declare(spec.name, "a node"));
  if (scope.memory) {
    nodes_with_memory(nodes, scope, bindings);
    return;
  }
  for (const std::uint32_t position : order_of(nodes)) {
    *bindings[position] = node(nodes[position], scope);
    if (first != nullptr) bindings[position]->variable.after(*first);
  }
}

Binding Lowering::node(const NodeSpec& spec, const NameScope& scope) {
  const std::string name = unique_name(spec.name.text);
  OutlineItem* const outer = current_;
  outline_.push_back(
      {.id = outer->id + '.' + name, .label = name, .kind = name_of_kind(spec.kind), .parent = outer->id});
  current_ = &outline_.back();
  const std::optional<Binding> mocked = mocked_node(spec, scope);
  Binding result = mocked ? *mocked : std::visit([&](const auto& kind) { return lower(kind, spec, scope); }, spec.kind);
  if (mocked) {
    apply_policies({.after = spec.policies.after, .fallback = spec.policies.fallback}, scope, result);
  } else {
    apply_policies(spec.policies, scope, result);
  }
  result.role = "a node";
  result.is_node = true;
  result.origin = current_->id;
  current_ = outer;
  return result;
}

Node Lowering::function_node(const NodeSpec& spec, const Binder& binder, std::unique_ptr<const Function> function) {
  return graph_.function({.name = current_->label, .kind = name_of_kind(spec.kind)}, binder.arguments(),
                         std::move(function));
}

Binding Lowering::lower(const ExprSpec& expr, const NodeSpec& spec, const NameScope& scope) {
  Binder names = binder(scope);
  cel::Compiled compiled = names.compile(expr.expression);
  const cel::Shape shape = compiled.shape;
  return {.variable = function_node(spec, names, function_of_expression(std::move(compiled))), .shape = shape};
}

void Lowering::apply_policies(const PolicySpec& policies, const NameScope& scope, Binding& result) {
  const Node& node = result.variable;
  for (const Name& name : policies.after) {
    const Binding* earlier = scope.find(name.text);
    if (earlier == nullptr)
      name.where.fail("unknown node " + in_quotes(name.text) + " in \"after\"" + suggestion(name.text, scope.names()));
    if (!earlier->is_node)
      name.where.fail("\"after\" takes nodes, and " + in_quotes(name.text) + " is " + earlier->role);
    node.after(earlier->variable);
    current_->uses.insert(earlier->origin);
  }
  if (policies.retries != 0) {
    Retry retry{.retries = policies.retries, .backoff = policies.backoff.value_or(Retry().backoff)};
    if (policies.retries_only_transient) retry.when = is_transient;
    node.retry(retry);
  }
  if (policies.timeout) node.timeout(*policies.timeout);
  if (!policies.fallback) return;
  Binder names = binder(scope);
  cel::Compiled fallback = names.compile(*policies.fallback, "fallback");
  if (fallback.shape != result.shape) result.shape = cel::Shape::unknown;
  ValueGraph::set_fallback(node, names.arguments(), function_of_expression(std::move(fallback)));
}

}  // namespace cellflow::detail
