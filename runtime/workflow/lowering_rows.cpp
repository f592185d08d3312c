// The part of Lowering that compiles what a workflow writes.
#include <algorithm>
#include <string>
#include <utility>

#include "runtime/workflow/lowering.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

// Returns the label of an output, as in "results.late.outputs.delay".
std::string label_of_output(const ResultSpec* result, std::size_t position, const std::string& name) {
  if (result == nullptr) return "outputs." + name;
  const char* const of_totals = result->totals && position < result->totals->key_count ? ".group_by." : ".totals.";
  return "results." + result->name.text + (result->totals ? of_totals : ".outputs.") + name;
}

cel::Shape shape_of_aggregate(Aggregate aggregate, cel::Shape argument) noexcept {
  if (aggregate == Aggregate::count || aggregate == Aggregate::count_distinct) return cel::Shape::integer;
  if (aggregate == Aggregate::mean && argument == cel::Shape::integer) return cel::Shape::real;
  return argument == cel::Shape::real ? argument : cel::Shape::unknown;
}

}  // namespace

CompiledRows Lowering::compile_rows(const WorkflowSpec& spec, const ResultSpec* result, Binder& binder) {
  const RowsSpec& rows = result != nullptr ? result->rows : spec.rows;
  const std::string prefix = result != nullptr ? "results." + result->name.text + '.' : "";
  const bool draws_outputs = current_ == &top_ && result == nullptr;
  if (current_ == &top_) top_.uses.clear();
  CompiledRows compiled{.result = result != nullptr ? result->name.text : "",
                        .spec = &rows,
                        .lists = compile(rows.each, binder, prefix + "each")};
  const std::set<std::string> uses_of_lists = current_->uses;

  const NameScope& top = binder.scope();
  NameScope scope(&top);
  for (std::size_t i = 0; i < rows.each.size(); ++i) {
    Binding& item = scope.declare(rows.each[i].name, "an item");
    item.local = cel::deepest_macro + i;
    if (compiled.lists[i].second.shape == cel::Shape::integers) item.shape = cel::Shape::integer;
  }
  binder.enter(scope);
  if (rows.where) compiled.where = binder.compile(*rows.where, prefix + "where");
  if (rows.record) compiled.record = binder.compile(*rows.record);
  for (const auto& [name, expression] : rows.outputs) {
    if (draws_outputs) top_.uses = uses_of_lists;
    const std::string label = label_of_output(result, compiled.outputs.size(), name.text);
    compiled.outputs.emplace_back(name.text, binder.compile(expression, label));
    if (draws_outputs)
      outline_.push_back(
          {.id = "output " + name.text, .label = name.text, .kind = "output", .parent = "", .uses = top_.uses});
  }
  binder.enter(top);
  if (result == nullptr) return compiled;
  outline_.push_back(
      {.id = "result " + compiled.result, .label = compiled.result, .kind = "output", .parent = "", .uses = top_.uses});
  if (result->totals) {
    compiled.totals = &*result->totals;
    compiled.total_terms = compile_totals(spec, compiled, scope);
  }
  return compiled;
}

// A total sees its group's keys and aggregates, and the constants, but nothing of any one record.
NamedTerms Lowering::compile_totals(const WorkflowSpec& spec, const CompiledRows& rows, const NameScope& rows_scope) {
  const TotalsSpec& totals = *rows.totals;
  NameScope scope(spec);
  for (std::size_t i = 0; i < totals.key_count; ++i) scope.declare(rows.spec->outputs[i].name, "a key").extra = i;
  for (std::size_t i = 0; i < totals.aggregates.size(); ++i) {
    Binding& aggregate = scope.declare({'@' + std::to_string(i), spec.where}, "an aggregate");
    aggregate.extra = totals.key_count + i;
    aggregate.shape = shape_of_aggregate(totals.aggregates[i], rows.outputs[totals.key_count + i].second.shape);
  }
  for (const auto& [name, expression] : totals.totals) {
    for (const cel::NameUse& use : expression.outside_names()) {
      const Binding* const outer = rows_scope.find(use.name);
      if (scope.find(use.name) != nullptr || outer == nullptr) continue;
      if (!outer->constant) {
        expression.where(use.offset)
            .fail(in_quotes(use.name) + " belongs to one record, and this is a total of many; write sum(" + use.name +
                  ") or first(" + use.name + "), or add it to group_by");
      }
      scope.declare({use.name, name.where}, outer->role) = *outer;
    }
  }
  Binder names = binder(scope, "the result " + in_quotes(rows.result));
  return compile(totals.totals, names, "results." + rows.result + ".totals");
}

}  // namespace cellflow::detail
