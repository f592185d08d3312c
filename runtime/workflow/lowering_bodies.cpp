// The members of Lowering for nodes that hold others. Each is a subgraph around a helper that loops or branches, so
// that its policies also cover the expressions for its lists and its first values.
#include <algorithm>

#include "runtime/graph/graph_builder.hpp"
#include "runtime/records/encoding.hpp"
#include "runtime/workflow/lowering.hpp"
#include "runtime/workflow/spec_reading.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

using Kind = NodeSpec::Kind;

// For `on_error: collect`. An error has no context in it, so that a record's result does not depend on its place.
class CollectingWriter final : public ListWriter {
 public:
  void resize(std::size_t size) override { items_.resize(size); }
  void put(std::size_t index, Value&& value) override { items_[index] = Map{{"value", std::move(value)}}; }

  bool put_failure(std::size_t index, const Failure& failure) override {
    items_[index] = Map{{"error", failure.node() + ": " + valid_utf8(failure.message())}};
    return true;
  }

  Value finish() override { return std::exchange(items_, {}); }
  void discard() noexcept override { items_ = List(); }

 private:
  List items_;
};

std::vector<std::string> names_in(const Assignments& assignments) {
  std::vector<std::string> names;
  for (const Assignment& assignment : assignments) names.push_back(assignment.name.text);
  return names;
}

NodeKind loop_kind(Kind kind) noexcept {
  if (kind == Kind::map) return NodeKind::map;
  return kind == Kind::for_each ? NodeKind::for_each : NodeKind::while_loop;
}

void check_with(const NodeSpec& spec) {
  const RecordLayout& layout = spec.included->layout;
  const std::vector<std::string> inputs = names_of(layout.fields);
  const std::vector<std::string> given = names_in(spec.with);
  for (const auto& [name, expression] : spec.with) {
    if (std::ranges::count(inputs, name.text) == 0 && !layout.keeps(name.text))
      name.where.fail(spec.target.text + " has no input " + in_quotes(name.text) + advice(name.text, inputs));
  }
  for (const InputField& field : layout.fields) {
    if (!field.default_value && std::ranges::count(given, field.name) == 0)
      spec.target.where.fail(spec.target.text + " needs the input " + in_quotes(field.name) + "; give it in \"with\"");
  }
}

}  // namespace

Binding Lowering::compound(const NodeSpec& spec, const NameScope& scope) {
  NodeBuilder node(builder(), NodeKind::subgraph, current_->label);
  node.show_as(spec.kind_name());
  node.open_block(false);
  Binding result = spec.kind == Kind::branch     ? branch(spec, scope)
                   : spec.kind == Kind::workflow ? included(spec, scope)
                                                 : loop(spec, scope);
  node.add_result(result.variable);
  node.close_block();
  node.add_output(variable_type<Value>);
  result.variable = node.close();
  return result;
}

// What the body yields, and then the next value of all that it carries.
std::vector<Node> Lowering::loop_results(const NodeSpec& spec, const NameScope& body, cel::Shape& yielded) {
  std::vector<Node> results;
  if (const std::optional<Expression>& yield = spec.bodies[0].yield) {
    const Binding item = value(*yield, body, "yield");
    results.push_back(item.variable);
    yielded = item.shape;
  }
  const std::vector<std::string> carried = names_in(spec.carry);
  for (const auto& [name, expression] : spec.next) {
    if (std::ranges::count(carried, name.text) == 0)
      name.where.fail(in_quotes(name.text) + " is not in \"carry\"" + advice(name.text, carried));
  }
  for (const std::string& name : carried) {
    const auto next =
        std::ranges::find_if(spec.next, [&](const Assignment& assignment) { return assignment.name.text == name; });
    results.push_back(next == spec.next.end() ? body.find(name)->variable
                                              : value(next->value, body, "next." + name).variable);
  }
  return results;
}

Binding Lowering::loop(const NodeSpec& spec, const NameScope& scope) {
  std::vector<Binding> sources;
  for (const auto& [name, expression] : spec.lists)
    sources.push_back(value(expression, scope, spec.kind_name() + ('.' + name.text)));
  for (const auto& [name, expression] : spec.carry) sources.push_back(value(expression, scope, "carry." + name.text));

  NodeBuilder node(builder(), loop_kind(spec.kind), NodeBuilder::Helper());
  node.set_options(MapOptions{spec.concurrency}, spec.collects);
  node.set_options(WhileOptions{.max_iterations = spec.max_iterations});
  NameScope body(&scope);
  const auto bind = [&](const Name& name, const Node& variable, cel::Shape shape) {
    GraphBuilder::rename(variable, name.text);
    body.declare(name, "a loop's variable") = {"a loop's variable", {}, variable, shape};
  };
  auto source = sources.begin();
  for (const Assignment& list : spec.lists) {
    bind(list.name, node.add_list(source->variable, list_reader<Value>, variable_type<Value>),
         source->shape == cel::Shape::integers ? cel::Shape::integer : cel::Shape::unknown);
    ++source;
  }
  for (const Assignment& carried : spec.carry) {
    bind(carried.name, node.add_carry(source->variable, variable_type<Value>), source->shape);
    ++source;
  }

  const BodySpec& inside = spec.bodies[0];
  if (inside.when) {
    node.open_block(true);
    node.add_result(condition(*inside.when, body, "while"));
    node.close_block();
  }
  node.open_block(false);
  nodes(inside.nodes, body);
  cel::Shape yielded = cel::Shape::unknown;
  std::vector<Node> outputs = loop_results(spec, body, yielded);
  for (const Node& result : outputs) node.add_result(result);
  node.close_block();
  if (inside.yield)
    node.add_writer(spec.collects ? make_list_writer<CollectingWriter> : make_list_writer<VectorWriter<Value>>);
  for (Node& output : outputs) output = node.add_output(variable_type<Value>);
  node.close();

  if (inside.yield)
    return {"",
            {},
            outputs[0],
            yielded == cel::Shape::integer && !spec.collects ? cel::Shape::integers : cel::Shape::other};
  NamedTerms last;
  for (const Assignment& carried : spec.carry) last.emplace_back(carried.name.text, cel::make_argument(last.size()));
  return {"",
          {},
          helper(outputs, function_of([last = std::move(last)](cel::Scope& values) { return evaluate(last, values); })),
          cel::Shape::other};
}

Binding Lowering::branch(const NodeSpec& spec, const NameScope& scope) {
  NodeBuilder node(builder(), NodeKind::branch, NodeBuilder::Helper());
  std::set<cel::Shape> shapes;
  const auto add_arm = [&](const BodySpec& arm) {
    if (arm.when) {
      node.open_block(true);
      node.add_result(condition(*arm.when, scope, "when"));
      node.close_block();
    }
    node.open_block(false);
    NameScope body(&scope);
    nodes(arm.nodes, body);
    const Binding result =
        arm.yield ? value(*arm.yield, body, "yield") : Binding{"", {}, graph_.constant(Value()), cel::Shape::other};
    if (arm.yield) shapes.insert(result.shape);
    node.add_result(result.variable);
    node.close_block();
  };
  std::ranges::for_each(spec.bodies, add_arm);
  if (spec.bodies.back().when) add_arm({});
  node.add_output(variable_type<Value>);
  return {"", {}, node.close(), shapes.size() == 1 ? *shapes.begin() : cel::Shape::unknown};
}

Binding Lowering::included(const NodeSpec& spec, const NameScope& scope) {
  check_with(spec);
  const WorkflowSpec& inner = *spec.included;
  RecordLayout layout = inner.layout;
  for (InputField& field : layout.fields) {
    field.column = field.name;
    field.takes_iso = true;
  }
  Binder names = binder(scope);
  const auto with = std::make_shared<const NamedTerms>(compile(spec.with, names, "with"));
  const auto read = [layout, with](cel::Scope& values, Value* inputs) { layout.read(evaluate(*with, values), inputs); };
  const auto output = [&](const NameScope& top) {
    Binder results = binder(top, "the outputs");
    auto to_map = [terms = compile_outputs(inner, results)](cel::Scope& values) { return evaluate(terms, values); };
    return helper(results.arguments(), function_of(std::move(to_map)));
  };
  return {"", {}, per_record(inner, inner.params, names.arguments(), read, output), cel::Shape::other};
}

}  // namespace cellflow::detail
