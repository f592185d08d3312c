#include "runtime/workflow/used_names.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "runtime/expression/functions.hpp"
#include "runtime/workflow/name_scope.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

// How the expressions of a workflow use one name.
struct NameUses {
  void add(const std::string* key) {
    if (key == nullptr) as_whole = true;
    if (key != nullptr && known_keys.insert(*key).second) keys.push_back(*key);
  }

  bool as_whole = false;
  std::vector<std::string> keys;  // those that are read as `name.key`, in the order of their first use
  std::set<std::string> known_keys;
};

bool makes_an_object(const cel::Syntax& syntax) {
  const cel::Builtin* const function = cel::find_function(syntax.text);
  const bool is_call = syntax.kind == cel::Syntax::Kind::call || syntax.kind == cel::Syntax::Kind::method;
  if (is_call && function != nullptr &&
      (function->result == cel::Shape::time || function->result == cel::Shape::optional))
    return true;
  return syntax.kind == cel::Syntax::Kind::optional_select || syntax.text == "[?]" ||
         std::ranges::any_of(syntax.parts, makes_an_object);
}

// How all the expressions of a workflow use names.
struct UsedNames {
  void add(const Expression& expression) {
    for (const cel::NameUse& use : expression.outside_names()) {
      // Inside ${...}, workflow_dir usually locates a program. That use does not count, so that a batch can still be
      // resumed after the folder has moved.
      if (use.name != "workflow_dir" || expression.start == 0) names[use.name].add(use.field);
    }
    makes_objects = makes_objects || makes_an_object(expression.syntax);
  }

  void add(const std::vector<NodeSpec>& nodes) {
    for (const NodeSpec& node : nodes) {
      const NodeParts parts = parts_of(node);
      for (const Expression* expression : parts.expressions) add(*expression);
      for (const std::vector<NodeSpec>* body : parts.bodies) add(*body);
      const auto* const include = std::get_if<IncludeSpec>(&node.kind);
      if (include != nullptr && include->workflow->makes_objects) makes_objects = true;
    }
  }

  std::map<std::string, NameUses> names;
  bool makes_objects = false;
};

// Returns the expressions that are evaluated for each record, outside any node. That of `keep: all` is left out.
std::vector<const Expression*> top_expressions(const WorkflowSpec& spec) {
  std::vector<const Expression*> all;
  if (spec.filter) all.push_back(&*spec.filter);
  if (spec.session) all.push_back(&*spec.session);
  for (const Expression* output : output_expressions(spec)) all.push_back(output);
  return all;
}

// A workflow may have names of its own that are spelled like the built-in ones.
bool uses_place(const WorkflowSpec& spec) {
  std::set<std::string> names;
  for (const NodeSpec& node : spec.nodes) collect_uses(node, names);
  for (const Expression* expression : top_expressions(spec)) {
    for (const cel::NameUse& use : expression->outside_names()) names.insert(use.name);
  }
  for (const NodeSpec& node : spec.nodes) names.erase(node.name.text);
  for (const Name& name : spec.input_names) names.erase(name.text);
  for (const Name& name : spec.param_names) names.erase(name.text);
  return names.contains("input_file") || names.contains("input_line");
}

}  // namespace

void note_used_names(WorkflowSpec& spec) {
  UsedNames all;
  all.add(spec.nodes);
  for (const Expression* expression : top_expressions(spec)) all.add(*expression);
  std::map<std::string, NameUses>& used = all.names;
  for (InputField& field : spec.layout.fields) {
    field.used = used.contains(field.name);
    if (field.used && !used[field.name].as_whole) field.used_keys = used[field.name].keys;
  }
  const bool has_http =
      std::ranges::any_of(spec.nodes, [](const NodeSpec& node) { return std::holds_alternative<HttpSpec>(node.kind); });
  for (SecretSpec& secret : spec.secrets) secret.seems_forgotten = has_http && !used.contains(secret.name.text);
  const auto keeps_all = [](const ResultSpec& result) { return result.rows.record.has_value(); };
  spec.uses_whole_record = used["record"].as_whole;
  spec.layout.whole_record = spec.uses_whole_record || spec.rows.record || std::ranges::any_of(spec.results, keeps_all);
  spec.layout.record_keys = used["record"].keys;
  spec.layout.needed_keys = spec.rows.kept;
  for (const ResultSpec& result : spec.results)
    spec.layout.needed_keys.insert(spec.layout.needed_keys.end(), result.rows.kept.begin(), result.rows.kept.end());
  if (used.contains("workflow_dir")) spec.traits.set("workflow_dir", Map{{"value", in_quotes(spec.folder)}});
  spec.uses_place = (used.contains("input_file") || used.contains("input_line")) && uses_place(spec);
  spec.makes_objects = all.makes_objects;
}

}  // namespace cellflow::detail
