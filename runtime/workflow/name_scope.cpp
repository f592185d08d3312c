#include "runtime/workflow/name_scope.hpp"

#include <re2/re2.h>

#include <algorithm>

#include "runtime/calls/call_node.hpp"
#include "runtime/graph/ordering.hpp"
#include "runtime/text/text_fields.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

// Wraps a term, and puts a label before the message of any error that the term throws.
class Labelled final : public cel::Term {
 public:
  Labelled(cel::TermPointer term, std::string label) noexcept : term_(std::move(term)), label_(std::move(label)) {}

  const Value& evaluate(cel::Scope& scope, Value& room) const override {
    try {
      return term_->evaluate(scope, room);
    } catch (const Error& error) {
      throw Error(label_ + ": " + error.what());
    }
  }

  const Value* constant() const noexcept override { return term_->constant(); }

 private:
  cel::TermPointer term_;
  std::string label_;
};

}  // namespace

// The names that the node's bodies bind themselves are removed again. No sibling of the node may have such a name,
// since shadowing is an error.
void collect_uses(const NodeSpec& node, std::set<std::string>& names) {
  const NodeParts parts = parts_of(node);
  for (const Expression* expression : parts.expressions) {
    for (cel::NameUse& use : expression->outside_names()) names.insert(std::move(use.name));
  }
  for (const Name& name : node.policies.after) names.insert(name.text);
  for (const std::vector<NodeSpec>* body : parts.bodies) {
    for (const NodeSpec& inner : *body) collect_uses(inner, names);
    for (const NodeSpec& inner : *body) names.erase(inner.name.text);
  }
  for (const Name* variable : parts.variables) names.erase(variable->text);
}

NameScope::NameScope(const WorkflowSpec& spec)
    : folder_{
          .role = "the workflow's folder", .constant = spec.folder, .shape = cel::Shape::other, .is_built_in = true} {}

Binding& NameScope::declare(const Name& name, const char* role) {
  if (const Binding* taken = find(name.text); taken != nullptr && !taken->is_built_in)
    name.where.fail(in_quotes(name.text) + " is already the name of " + taken->role + ", which " + role +
                    " cannot shadow; rename one of them");
  return bindings_.insert_or_assign(name.text, Binding{role}).first->second;
}

const Binding* NameScope::find(const std::string& name) const {
  if (const auto found = bindings_.find(name); found != bindings_.end()) return &found->second;
  if (outer_ != nullptr) return outer_->find(name);
  return name == "workflow_dir" ? &folder_ : nullptr;
}

std::vector<std::string> NameScope::names() const {
  std::vector<std::string> all = outer_ != nullptr ? outer_->names() : std::vector<std::string>{"workflow_dir"};
  for (const auto& binding : bindings_) all.push_back(binding.first);
  return all;
}

cel::Compiled Binder::compile(const Expression& expression, const std::string& label, Compile how) {
  current_ = &expression;
  check_quotes(expression);
  check_strings(expression, expression.syntax);
  try {
    cel::Compiled compiled = how(expression.syntax, *this);
    // Evaluating a bare name cannot fail, so it needs no label.
    if (!label.empty() && expression.syntax.kind != cel::Syntax::Kind::name)
      compiled.term = std::make_unique<Labelled>(std::move(compiled.term), label);
    return compiled;
  } catch (const cel::SourceError& error) {
    std::string message = error.what();
    const bool has_cure = message.find("; ") != std::string::npos;
    message.insert(std::min(message.size(), message.find("; ")), " in " + subject_);
    if (expression.start != 0 && !has_cure) message += "; write $${ for a plain ${";
    if (expression.start == 0 && expression.scalar->style == Yaml::Style::single_quoted)
      message += quotes_cure(*expression.scalar);
    expression.where(error.offset).fail(message);
  }
}

// A command, a URL and a header replace ${name}, so its author may think that a string in an expression does too.
void Binder::check_strings(const Expression& expression, const cel::Syntax& syntax) {
  for (const cel::Syntax& part : syntax.parts) check_strings(expression, part);
  if (syntax.kind != cel::Syntax::Kind::literal || syntax.value.kind() != Value::Kind::string) return;
  static const RE2 placeholder(R"(\$\{ *(\w+))");
  std::string name;
  if (!RE2::PartialMatch(std::string(syntax.value.as_string()), placeholder, &name) || scope_->find(name) == nullptr)
    return;
  warn(expression.where(syntax.offset),
       "${" + name + "} is plain text inside the string of an expression; for its value, write 'text ' + " + name);
}

// YAML removes the quotes from 'review', so the expression is a name although its author probably meant a string.
void Binder::check_quotes(const Expression& expression) {
  const Yaml::Style style = expression.scalar->style;
  if (expression.syntax.kind != cel::Syntax::Kind::name || expression.start != 0 || style == Yaml::Style::plain ||
      style == Yaml::Style::block)
    return;
  const std::string& name = expression.syntax.text;
  if (trimmed(expression.scalar->text) != name) return;  // It is only a part, as the argument of a total is.
  const std::string cure = "YAML takes the quotes for its own, so for the string write \"'" + name + "'\"";
  const Where& where = expression.scalar->where;
  if (std::ranges::count(all(), name) == 0)
    where.fail("unknown name " + in_quotes(name) + " in " + subject_ + "; " + cure + suggestion(name, all()));
  const std::string message = in_quotes(name) + " in " + subject_ + " is a name, not a string; " + cure +
                              ", and for the name leave the quotes out";
  if (style == Yaml::Style::single_quoted) where.fail(message);
  const std::string& text = where.file->text;
  // A file that is all JSON has no way to write a name without double quotes, so it gets no warning.
  const bool is_json = text[text.find_first_not_of(" \n")] == '{';
  if (!is_json) warn(where, message);
}

void Binder::warn(const Where& where, const std::string& message) {
  constexpr std::size_t most_warnings = 100;
  if (warnings_.size() == most_warnings) return;
  const std::string warning = where.says("warning: " + message);
  if (std::ranges::count(warnings_, warning) == 0) warnings_.push_back(warning);
}

void Binder::note_uncertain_division(std::size_t offset) {
  warn(current_->where(offset),
       "this / drops the remainder if the data spells both numbers as integers (7 / 2 is 3), and not otherwise; "
       "write double(x) / y or int(x) / int(y)");
}

std::size_t Binder::add_argument(const Node& variable) {
  arguments_.push_back(variable);
  return arguments_.size() - 1;
}

std::vector<std::string> Binder::all() const {
  std::vector<std::string> names = scope_->names();
  names.insert(names.end(), current_->locals.begin(), current_->locals.end());
  return names;
}

std::optional<cel::Compiled> Binder::find_local(const std::string& name) {
  if (std::ranges::count(current_->locals, name) == 0) return std::nullopt;
  const Binding* hidden = scope_->find(name);
  if (hidden != nullptr && subject_ != "node " + in_quotes(name))
    warn(current_->where(), in_quotes(name) + " in " + subject_ + " is the call's own, and hides " + hidden->role +
                                " of that name; to use both, rename that one");
  const auto position = std::ranges::find(CallLocals::names, name) - CallLocals::names.begin();
  return cel::Compiled{cel::make_extra(static_cast<std::size_t>(position))};
}

std::optional<cel::Compiled> Binder::find(const std::string& name) {
  if (std::optional<cel::Compiled> local = find_local(name)) return local;
  const Binding* binding = scope_->find(name);
  if (binding == nullptr) {
    for (const std::string& known : scope_->names()) {
      if (scope_->find(known)->secret_variable == name)
        current_->where().fail(name + " is an environment variable; write the name of its secret, " + known);
    }
    return std::nullopt;
  }
  if (!binding->secret_variable.empty())
    current_->where().fail("the secret " + in_quotes(name) + " cannot be used here, in " + subject_ +
                           "; a secret goes only into \"headers\", \"query\" and \"env\", by itself or joined with +");
  if (binding->is_unreadable)
    current_->where().fail("\"where\" and \"session\" come before a record has its memory, so they cannot read it");
  if (binding->constant)
    return cel::Compiled{cel::make_constant(*binding->constant), binding->shape,
                         cel::constant_kernel(*binding->constant)};
  if (binding->local)
    return cel::Compiled{cel::make_local(*binding->local), binding->shape, cel::local_kernel(*binding->local)};
  if (binding->extra) return cel::Compiled{cel::make_extra(*binding->extra), binding->shape};
  if (!binding->origin.empty()) origins_.insert(binding->origin);
  if (!positions_.contains(name)) positions_[name] = add_argument(binding->variable);
  return cel::compile_argument(positions_[name], binding->shape);
}

std::vector<std::uint32_t> order_of(const std::vector<NodeSpec>& nodes) {
  std::map<std::string, std::uint32_t> positions;
  for (const NodeSpec& node : nodes) positions.emplace(node.name.text, positions.size());
  Predecessors predecessors;
  std::optional<std::uint32_t> last_update;
  for (const NodeSpec& node : nodes) {
    std::set<std::string> names;
    collect_uses(node, names);
    std::vector<std::uint32_t>& before = predecessors.emplace_back();
    for (const std::string& name : names) {
      if (const auto found = positions.find(name); found != positions.end()) before.push_back(found->second);
    }
    const bool updates = updates_memory(node);
    if (last_update && (updates || names.contains("memory")) && std::ranges::count(before, *last_update) == 0)
      before.push_back(*last_update);
    if (updates) last_update = static_cast<std::uint32_t>(predecessors.size() - 1);
  }
  Ordering ordering = order_nodes(predecessors, false);
  if (ordering.cycle.empty()) return std::move(ordering.order);
  std::string path;
  for (const std::uint32_t position : ordering.cycle) path += nodes[position].name.text + " -> ";
  const Name& first = nodes[ordering.cycle[0]].name;
  first.where.fail("these nodes wait for each other in a cycle: " + path + first.text +
                   (last_update ? ". A node that uses the memory waits for the last update above it" : ""));
}

}  // namespace cellflow::detail
