#include "runtime/workflow/rows_reader.hpp"

#include <algorithm>
#include <cctype>
#include <iterator>
#include <utility>

#include "runtime/expression/functions.hpp"
#include "runtime/expression/term.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

bool has_name(const Assignments& assignments, const std::string& name) {
  return std::ranges::any_of(assignments, [&](const Assignment& known) { return known.name.text == name; });
}

Assignments each_of(const Yaml::Pointer& yaml) {
  if (yaml && yaml->kind != Yaml::Kind::map) yaml->where.fail("each takes a name and its list, as in {leg: legs}");
  Assignments lists = assignments_of(yaml, "each", true);
  if (lists.size() > cel::most_each_lists)
    yaml->where.fail("each takes at most " + std::to_string(cel::most_each_lists) + " lists");
  return lists;
}

// Makes `record.?name.orValue(null)`.
Assignment kept_column(const Name& name) {
  using Kind = cel::Syntax::Kind;
  Expression value = name_expression("record", name.where);
  const cel::Syntax field{.kind = Kind::optional_select, .text = name.text, .parts = {value.syntax}};
  value.syntax = {.kind = Kind::method, .text = "orValue", .parts = {field, cel::Syntax()}};
  return {name, std::move(value)};
}

// `rows` has its outputs already. One of those takes the place of a kept column of the same name.
void read_keep(const Yaml::Pointer& yaml, RowsSpec& rows) {
  if (!yaml) return;
  if (yaml->kind == Yaml::Kind::scalar && yaml->text == "all") {
    rows.record = name_expression("record", yaml->where);
    return;
  }
  if (yaml->kind != Yaml::Kind::list) yaml->where.fail("keep takes all, or a list of columns such as [id, name]");
  Assignments columns;
  for (const Yaml::Pointer& item : yaml->items) {
    const Name name{text_of(*item, "a column"), item->where};
    if (has_name(columns, name.text)) item->where.fail(in_quotes(name.text) + " is kept twice");
    if (has_name(rows.outputs, name.text)) continue;
    rows.kept.push_back(name.text);
    columns.push_back(kept_column(name));
  }
  rows.outputs.insert(rows.outputs.begin(), columns.begin(), columns.end());
}

void add_output_named(const Name& name, RowsSpec& rows) {
  rows.outputs.push_back({name, name_expression(name.text, name.where)});
}

// An operator is a call too, but its name is no word.
bool calls_an_unknown_function(const cel::Syntax& syntax) {
  const bool is_word =
      syntax.text != "in" && !syntax.text.empty() && std::isalpha(static_cast<unsigned char>(syntax.text[0])) != 0;
  return syntax.kind == cel::Syntax::Kind::call && is_word && cel::find_function(syntax.text) == nullptr;
}

// Moves each aggregate in `syntax`, which is a part of `total`, to the result, and leaves a name in its place.
void take_aggregates(cel::Syntax& syntax, const Assignment& total, RowsSpec& rows, TotalsSpec& totals) {
  const auto* const name = std::ranges::find(aggregate_names, syntax.text);
  if (syntax.kind != cel::Syntax::Kind::call || name == aggregate_names.end()) {
    if (calls_an_unknown_function(syntax)) {
      total.value.where(syntax.offset)
          .fail("unknown function " + in_quotes(syntax.text) +
                "; the totals are count, count_distinct, sum, mean, min, max, first and last. Any function of an "
                "expression can stand around them");
    }
    for (cel::Syntax& part : syntax.parts) take_aggregates(part, total, rows, totals);
    return;
  }
  const auto aggregate = static_cast<Aggregate>(name - aggregate_names.begin());
  if (aggregate == Aggregate::count && syntax.parts.empty()) syntax.parts.push_back({.value = true});
  if (syntax.parts.size() != 1)
    total.value.where(syntax.offset).fail(syntax.text + "() takes one value, as in " + syntax.text + "(price)");
  const Expression argument{.scalar = total.value.scalar, .syntax = std::move(syntax.parts[0])};
  rows.outputs.push_back({total.name, argument});
  syntax = {
      .kind = cel::Syntax::Kind::name, .offset = syntax.offset, .text = '@' + std::to_string(totals.aggregates.size())};
  totals.aggregates.push_back(aggregate);
}

std::vector<SortKey> sort_keys_of(const Yaml::Pointer& yaml, const std::vector<std::string>& columns) {
  std::vector<SortKey> keys;
  const bool is_one = yaml && yaml->kind == Yaml::Kind::scalar;
  for (const Yaml::Pointer& item : is_one ? std::vector{yaml} : items_of(yaml, "order_by")) {
    const bool descends = text_of(*item, "a column to order by").starts_with('-');
    const std::string name = item->text.substr(descends ? 1 : 0);
    const auto found = std::ranges::find(columns, name);
    if (found == columns.end())
      item->where.fail("order_by takes the result's columns, and " + in_quotes(name) + " is none" +
                       advice(name, columns));
    keys.push_back({.column = static_cast<std::size_t>(found - columns.begin()), .descends = descends});
  }
  return keys;
}

// A name, or a list of them, is short for a map in which each is its own value.
void read_group_by(const Yaml::Pointer& yaml, RowsSpec& rows) {
  const bool is_one = yaml && yaml->kind == Yaml::Kind::scalar;
  if (!yaml || (!is_one && yaml->kind != Yaml::Kind::list)) {
    rows.outputs = assignments_of(yaml, "group_by", false);
    return;
  }
  for (const Yaml::Pointer& item : is_one ? std::vector{yaml} : yaml->items) {
    if (has_name(rows.outputs, item->text)) item->where.fail(in_quotes(item->text) + " is in group_by twice");
    add_output_named(name_of(*item, "a key of the groups"), rows);
  }
}

TotalsSpec read_totals(const Section& section, RowsSpec& rows) {
  for (const char* key : {"keep", "outputs"}) {
    if (section[key])
      section[key]->where.fail("a result with totals has no " + in_quotes(key) +
                               "; its columns are those of group_by and totals");
  }
  read_group_by(section["group_by"], rows);
  TotalsSpec totals{.key_count = rows.outputs.size(), .totals = assignments_of(section["totals"], "totals", false)};
  if (rows.outputs.empty() && totals.totals.empty())
    section["totals"]->where.fail("totals needs an entry, such as {rows: count()}");
  std::vector<std::string> columns;
  for (const Assignment& key : rows.outputs) columns.push_back(key.name.text);
  for (Assignment& total : totals.totals) {
    if (std::ranges::count(columns, total.name.text) != 0)
      total.name.where.fail(in_quotes(total.name.text) + " is already the name of a key in group_by");
    columns.push_back(total.name.text);
    take_aggregates(total.value.syntax, total, rows, totals);
  }
  totals.order = sort_keys_of(section["order_by"], columns);
  if (const auto limit = section["limit"]) totals.limit = count_of(*limit, "limit", 0, INT64_MAX);
  return totals;
}

ResultSpec read_result(const Name& name, const Yaml& yaml, Map& traits) {
  const Section section(yaml, "the result " + in_quotes(name.text), keys_of_part("result"));
  ResultSpec result{.name = name,
                    .rows = {.each = each_of(section["each"]), .where = optional_expression(section["where"])}};
  if (section["totals"]) {
    result.totals = read_totals(section, result.rows);
  } else {
    for (const char* key : {"group_by", "order_by", "limit"}) {
      if (section[key]) section[key]->where.fail(in_quotes(key) + " is only for a result with \"totals\"");
    }
    result.rows.outputs = assignments_of(section["outputs"], "outputs", false);
    read_keep(section["keep"], result.rows);
    if (result.rows.outputs.empty() && !result.rows.record)
      name.where.fail("the result " + in_quotes(name.text) + R"( needs "outputs", "keep" or "totals")");
  }
  // The order and the limit are applied last, so nothing that is saved depends on them.
  Map aspects;
  for (const char* key : {"where", "each", "keep", "outputs", "totals", "group_by"}) {
    if (section[key]) aspects.set(key, canonical_yaml(*section[key], std::string_view(key) != "keep"));
  }
  traits.set("the result " + in_quotes(name.text), std::move(aspects));
  return result;
}

}  // namespace

RowsSpec read_main_rows(const Section& top, const std::vector<NodeSpec>& nodes) {
  RowsSpec rows{.each = each_of(top["each"]), .outputs = assignments_of(top["outputs"], "outputs", false)};
  if (!top["outputs"]) {
    for (const NodeSpec& node : nodes) add_output_named(node.name, rows);
    for (const Assignment& list : rows.each) add_output_named(list.name, rows);
  }
  read_keep(top["keep"], rows);
  return rows;
}

void read_results(const Yaml::Pointer& yaml, WorkflowSpec& spec) {
  for (const auto& [key, value] : entries_of(yaml, "results"))
    spec.results.push_back(read_result(name_of(*key, "a result"), *value, spec.traits));
}

std::string canonical_outputs(const RowsSpec& rows) {
  std::string text;
  for (const auto& [name, value] : rows.outputs)
    text += (text.empty() ? "" : ", ") + name.text + ": " + canonical_yaml(*value.scalar, true);
  return '{' + text + '}';
}

}  // namespace cellflow::detail
