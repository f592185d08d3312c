// The members of Lowering for nodes that hold other nodes. Each such node is a subgraph around a helper that loops or
// branches, so that the node's policies also cover the expressions for its lists and its first carried values.
#include <algorithm>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "runtime/graph/value_graph.hpp"
#include "runtime/text/encoding.hpp"
#include "runtime/workflow/lowering.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

// Writes the list of a map with `on_error: collect`. An error's text leaves out the failure's context, so that a
// record's result does not depend on the record's position in the input.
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

std::set<std::string> names_used_by(const Expression& expression) {
  std::set<std::string> names;
  for (cel::NameUse& use : cel::free_names(expression.syntax)) names.insert(std::move(use.name));
  return names;
}

// Returns whether `next` has the form `name: name + more`, and runs after all else in the iteration that reads the
// name.
bool appends_last(const LoopSpec& loop, const Assignment& next) {
  const std::string& name = next.name.text;
  const cel::Syntax& sum = next.value.syntax;
  if (sum.kind != cel::Syntax::Kind::call || sum.text != "+") return false;
  if (sum.parts[0].kind != cel::Syntax::Kind::name || sum.parts[0].text != name) return false;
  if (loop.yield && names_used_by(*loop.yield).contains(name)) return false;
  for (const Assignment& other : loop.next) {
    if (&other != &next && names_used_by(other.value).contains(name)) return false;
  }
  // Going backwards through the order in which nodes can run finds all that `next` waits for.
  std::set<std::string> awaited = names_used_by(next.value);
  std::vector<std::uint32_t> order = order_of(loop.nodes);
  std::ranges::reverse(order);
  for (const std::uint32_t position : order) {
    std::set<std::string> uses;
    collect_uses(loop.nodes[position], uses);
    if (awaited.contains(loop.nodes[position].name.text)) {
      awaited.merge(uses);
    } else if (uses.contains(name)) {
      return false;
    }
  }
  return true;
}

// Checks that "with" gives only inputs that the included workflow has, and all those that have no default.
void check_with(const IncludeSpec& include) {
  const RecordLayout& layout = include.workflow->layout;
  const std::vector<std::string> inputs = names_of(layout.fields);
  const std::vector<std::string> given = names_in(include.with);
  for (const auto& [name, expression] : include.with) {
    if (std::ranges::count(inputs, name.text) == 0 && !layout.keeps(name.text))
      name.where.fail(include.file.text + " has no input " + in_quotes(name.text) + advice(name.text, inputs));
  }
  for (const InputField& field : layout.fields) {
    if (!field.default_value && std::ranges::count(given, field.name) == 0)
      include.file.where.fail(include.file.text + " needs the input " + in_quotes(field.name) +
                              "; give it in \"with\"");
  }
}

// Returns the function that reads an included workflow's inputs for a tile, from the maps that `with` makes.
std::function<void(TileCall&)> tile_reader(const RecordLayout& layout, const cel::KernelPointer& with) {
  if (!with) return nullptr;
  return [layout, with](TileCall& call) {
    cel::TileScope scope(call);
    const cel::Evaluated given(*with, scope, call.rows);
    for (const TileRow row : call.rows) {
      const RowCells inputs{.first = call.outputs + row, .stride = call.output_stride};
      if (!layout.read(given.column()[row], inputs, scope.memory)) inputs[0] = Datum::unknown();
    }
  };
}

}  // namespace

// Does the work that map, for and while nodes have in common. The caller passes declaration() to the ValueGraph, and
// the loop's outputs to result().
class Lowering::LoopLowering {
 public:
  // Declares the helpers that compute the lists and the first values of the carried variables.
  LoopLowering(Lowering& lowering, const char* kind, const LoopSpec& spec, const NameScope& outer)
      : lowering_(lowering), spec_(spec), scope_(&outer) {
    for (const auto& [name, expression] : spec.lists) {
      const Binding list = lowering.value(expression, outer, kind + ('.' + name.text));
      const cel::Shape item = list.shape == cel::Shape::integers ? cel::Shape::integer : cel::Shape::unknown;
      loop_.lists.push_back(loop_variable(name, list.variable, item));
    }
    for (const auto& [name, expression] : spec.carry) {
      const Binding first = lowering.value(expression, outer, "carry." + name.text);
      loop_.carried.push_back(loop_variable(name, first.variable, first.shape));
    }
    loop_.body = [this] { return body(); };
  }
  LoopLowering(const LoopLowering&) = delete;
  LoopLowering& operator=(const LoopLowering&) = delete;

  const ValueGraph::Loop& declaration() const noexcept { return loop_; }

  // The names around the loop, and the loop's own variables once the ValueGraph has declared them.
  const NameScope& scope() const noexcept { return scope_; }

  // The node's value: the list of yields if the body yields, and otherwise a map of the last carried values.
  Binding result(const ValueGraph::LoopResults& outputs) {
    if (outputs.yield) {
      const cel::Shape shape = yield_shape_ == cel::Shape::integer ? cel::Shape::integers : cel::Shape::other;
      return {.variable = *outputs.yield, .shape = shape};
    }
    NamedTerms last;
    for (const Assignment& carried : spec_.carry)
      last.emplace_back(carried.name.text, cel::compile_argument(last.size(), cel::Shape::unknown));
    const Node map = lowering_.graph_.helper(outputs.carried, function_of_map(std::move(last)));
    return {.variable = map, .shape = cel::Shape::other};
  }

 private:
  ValueGraph::LoopVariable loop_variable(const Name& name, const Node& source, cel::Shape shape) {
    const auto bind = [this, &name, shape](const Node& variable) {
      constexpr const char* role = "a loop's variable";
      scope_.declare(name, role) = {.role = role, .variable = variable, .shape = shape};
    };
    return {.name = name.text, .source = source, .bind = bind};
  }

  ValueGraph::LoopResults body() {
    lowering_.nodes(spec_.nodes, scope_);
    ValueGraph::LoopResults results;
    if (spec_.yield) {
      const Binding item = lowering_.value(*spec_.yield, scope_, "yield");
      results.yield = item.variable;
      yield_shape_ = item.shape;
    }
    const std::vector<std::string> carried = names_in(spec_.carry);
    for (const auto& [name, expression] : spec_.next) {
      if (std::ranges::count(carried, name.text) == 0)
        name.where.fail(in_quotes(name.text) + " is not in \"carry\"" + advice(name.text, carried));
    }
    for (const std::string& name : carried) results.carried.push_back(next_value(name));
    return results;
  }

  // A carried variable that `next` does not mention keeps its value.
  Node next_value(const std::string& name) {
    for (const Assignment& next : spec_.next) {
      if (next.name.text != name) continue;
      const Binder::Compile how = appends_last(spec_, next) ? cel::compile_append : cel::compile;
      return lowering_.value(next.value, scope_, "next." + name, how).variable;
    }
    return scope_.find(name)->variable;
  }

  Lowering& lowering_;
  const LoopSpec& spec_;
  NameScope scope_;
  ValueGraph::Loop loop_;
  cel::Shape yield_shape_ = cel::Shape::unknown;
};

// Declares the subgraph that carries the node's name. `body` declares what is inside it.
Binding Lowering::in_subgraph(const NodeSpec& spec, const std::function<Binding()>& body) {
  Binding result;
  const Node subgraph = graph_.subgraph({.name = current_->label, .kind = name_of_kind(spec.kind)}, [&] {
    result = body();
    return result.variable;
  });
  result.variable = subgraph;
  return result;
}

Binding Lowering::lower(const MapSpec& map, const NodeSpec& spec, const NameScope& scope) {
  return in_subgraph(spec, [&] {
    LoopLowering loop(*this, "map", map.loop, scope);
    const MakeListWriter collector = map.collects ? make_list_writer<CollectingWriter> : nullptr;
    Binding result = loop.result(graph_.map(loop.declaration(), {.concurrency = map.concurrency}, collector));
    if (map.collects) result.shape = cel::Shape::other;  // Each item is a map with "value" or "error".
    return result;
  });
}

Binding Lowering::lower(const ForSpec& for_each, const NodeSpec& spec, const NameScope& scope) {
  return in_subgraph(spec, [&] {
    LoopLowering loop(*this, "for", for_each.loop, scope);
    return loop.result(graph_.for_each(loop.declaration()));
  });
}

Binding Lowering::lower(const WhileSpec& repeat, const NodeSpec& spec, const NameScope& scope) {
  return in_subgraph(spec, [&] {
    LoopLowering loop(*this, "while", repeat.loop, scope);
    const auto test = [&] {
      NameScope own(&loop.scope());
      if (own.memory && updates_memory(spec)) bind_latest_memory(own);
      return condition(repeat.condition, own, "while");
    };
    return loop.result(graph_.while_loop(loop.declaration(), test, {.max_iterations = repeat.max_iterations}));
  });
}

Binding Lowering::lower(const BranchSpec& branch, const NodeSpec& spec, const NameScope& scope) {
  return in_subgraph(spec, [&] { return branch_helper(branch, scope); });
}

Binding Lowering::lower(const IncludeSpec& include, const NodeSpec& spec, const NameScope& scope) {
  return in_subgraph(spec, [&] { return included_workflow(include, scope); });
}

Binding Lowering::branch_helper(const BranchSpec& branch, const NameScope& scope) {
  std::set<cel::Shape> shapes;
  const auto arm_body = [&](const ArmSpec& arm) {
    NameScope inner(&scope);
    nodes(arm.nodes, inner);
    if (!arm.yield) return graph_.constant(Value());
    const Binding result = value(*arm.yield, inner, "yield");
    shapes.insert(result.shape);
    return result.variable;
  };
  std::vector<ValueGraph::Arm> arms;
  for (const ArmSpec& arm : branch.arms) {
    ValueGraph::Arm& declared = arms.emplace_back();
    if (arm.when) declared.condition = [&] { return condition(*arm.when, scope, "when"); };
    declared.body = [&] { return arm_body(arm); };
  }
  // The node's value is null when no condition holds.
  if (arms.back().condition) arms.push_back({.body = [&] { return graph_.constant(Value()); }});
  const Node chosen = graph_.branch(arms);
  return {.variable = chosen, .shape = shapes.size() == 1 ? *shapes.begin() : cel::Shape::unknown};
}

Binding Lowering::included_workflow(const IncludeSpec& include, const NameScope& scope) {
  check_with(include);
  const WorkflowSpec& inner = *include.workflow;
  // "with" names an input by its name and not by its column, and may give a date that has already been read.
  RecordLayout layout = inner.layout;
  for (InputField& field : layout.fields) {
    field.column = field.name;
    field.takes_iso = true;
  }
  Binder names = binder(scope);
  const auto with = std::make_shared<const NamedTerms>(compile(include.with, names, "with"));
  const ReadRecord read{
      .one = [layout, with](cel::Scope& values, Value* inputs) { layout.read(evaluate(*with, values), inputs); },
      .tile = tile_reader(layout, kernel_of_map(*with))};
  const auto output = [&](const NameScope& top) {
    Binder results = binder(top, "the outputs");
    NamedTerms terms = compile_rows(inner, nullptr, results).outputs;
    return graph_.helper(results.arguments(), function_of_map(std::move(terms)));
  };
  return {.variable = per_record(inner, inner.params, names.arguments(), read, output), .shape = cel::Shape::other};
}

}  // namespace cellflow::detail
