#include "runtime/workflow/json_schema.hpp"

#include <string>
#include <utility>
#include <vector>

#include "runtime/text/time_setting.hpp"
#include "runtime/workflow/file_keys.hpp"
#include "runtime/workflow/node_reader.hpp"

namespace cellflow::detail {
namespace {

Map form_named(const std::string& name) { return {{"$ref", "#/definitions/" + name}}; }
Map of_json_type(Value type) { return {{"type", std::move(type)}}; }
Map either_form(Map first, Map second) { return {{"anyOf", List{std::move(first), std::move(second)}}}; }

// A key with nothing after it is null in YAML, and counts as an empty list or map.
Map list_form(Map item) { return {{"type", List{"array", "null"}}, {"items", std::move(item)}}; }
Map map_form(Map value) { return {{"type", List{"object", "null"}}, {"additionalProperties", std::move(value)}}; }

// In draft 7, nothing that stands beside a $ref counts.
Map schema_of_key(const FileKey& key) { return {{"description", key.help}, {"allOf", List{form_named(key.form)}}}; }

Map schema_of_part(const Part& part) {
  Map properties;
  List required_keys;
  for (const FileKey& key : part.keys) {
    properties.set(key.name, schema_of_key(key));
    if (key.is_required) required_keys.emplace_back(key.name);
  }
  return {{"type", "object"}, {"properties", properties}, {"required", required_keys}, {"additionalProperties", false}};
}

// An editor offers every key, and then refuses those that the node's kind does not take.
Map schema_of_node() {
  Map properties;
  List has_a_kind;
  List keys_fit_kind;
  for (const std::vector<NodeKey>& keys : keys_of_all_kinds()) {
    List names;
    for (const NodeKey& key : keys) {
      properties.set(key.name, schema_of_key(node_key_named(key.name)));
      names.emplace_back(key.name);
    }
    Map is_of_kind{{"required", List{names[0]}}};
    if (names[0] == "update") is_of_kind = either_form(is_of_kind, {{"required", List{"append"}}});
    has_a_kind.emplace_back(is_of_kind);
    keys_fit_kind.emplace_back(Map{{"if", is_of_kind}, {"then", Map{{"propertyNames", Map{{"enum", names}}}}}});
  }
  return {{"type", "object"}, {"properties", properties}, {"anyOf", has_a_kind}, {"allOf", keys_fit_kind}};
}

// YAML may read a text or an expression as a number or a bool, and cellflow takes it as it is spelled.
Map simple_forms() {
  const Map text = form_named("text");
  const Map expression = form_named("expression");
  const Map rule_with_argument{
      {"type", "object"},
      {"propertyNames", form_named("rule")},
      {"additionalProperties", either_form(form_named("one_or_more_texts"), form_named("subset_by_key"))}};
  return {{"value", Map()},
          {"text", of_json_type(List{"string", "number", "boolean"})},
          {"expression", of_json_type(List{"string", "number", "boolean", "null"})},
          {"flag", of_json_type("boolean")},
          {"count", Map{{"type", "integer"}, {"minimum", 0}}},
          {"time", Map{{"type", "string"}, {"pattern", std::string("^(") + time_part_pattern + ")+$"}}},
          {"values", map_form({})},
          {"texts", list_form(expression)},
          {"named_texts", map_form(expression)},
          {"expressions", map_form(expression)},
          {"one_or_more_texts", either_form(text, list_form(text))},
          {"expression_or_map", either_form(expression, form_named("expressions"))},
          {"kept_columns", either_form({{"const", "all"}}, list_form(text))},
          {"groups", either_form(form_named("one_or_more_texts"), form_named("expressions"))},
          {"size_or_batch", either_form(form_named("count"), form_named("batch"))},
          {"flag_or_cache", either_form(form_named("flag"), form_named("cache"))},
          {"inputs", map_form(either_form(form_named("input_type"), form_named("input")))},
          {"rules", list_form(either_form(form_named("rule"), rule_with_argument))},
          {"rate_limits", map_form(form_named("rate_limit"))},
          {"tables", map_form(form_named("table"))},
          {"memory", map_form(form_named("memory_field"))},
          {"nodes", map_form(form_named("node"))},
          {"results", map_form(form_named("result"))},
          {"arms", list_form(form_named("arm"))},
          {"tests", list_form(form_named("test"))}};
}

}  // namespace

Value workflow_json_schema() {
  Map definitions = simple_forms();
  for (const Choice& choice : all_choices()) definitions.set(choice.name, Map{{"enum", Value::of(choice.words)}});
  for (const Part& part : all_parts()) definitions.set(part.name, schema_of_part(part));
  definitions.set("node", schema_of_node());
  return Map{{"$schema", "http://json-schema.org/draft-07/schema#"},
             {"title", "A cellflow workflow"},
             {"allOf", List{form_named("workflow")}},
             {"definitions", std::move(definitions)}};
}

}  // namespace cellflow::detail
