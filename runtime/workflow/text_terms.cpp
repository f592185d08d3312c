#include "runtime/workflow/text_terms.hpp"

#include <algorithm>
#include <cellflow/detail/json_writer.hpp>

#include "runtime/calls/secrets.hpp"
#include "runtime/expression/operators.hpp"

namespace cellflow::detail {
namespace {

const std::string* variable_of_secret(const std::string& name, const Binder& binder) {
  const Binding* binding = binder.scope().find(name);
  return binding != nullptr && !binding->secret_variable.empty() ? &binding->secret_variable : nullptr;
}

}  // namespace

std::string exact_json(const Value& value) {
  std::string json;
  JsonWriter::exact(json).value(value);
  return json;
}

std::string text_to_send(const Value& given, const std::string& label) {
  const Value value = without_objects(given);
  if (value.is_null())
    throw Error(label.empty() ? "null has no text to give to a program" : label + ": null has no text");
  return cel::is_string(value) ? std::string(value.as_string()) : exact_json(value);
}

bool TextTerm::has_secret(const Expression& expression, const Binder& binder) {
  const auto is_secret = [&](const cel::NameUse& use) { return variable_of_secret(use.name, binder) != nullptr; };
  return std::ranges::any_of(expression.outside_names(), is_secret);
}

TextTerm::TextTerm(const Template& text, Binder& binder, std::string label, Secrets secrets)
    : label_(std::move(label)) {
  for (const auto& part : text) {
    const auto* expression = std::get_if<Expression>(&part);
    if (expression == nullptr) {
      parts_.emplace_back(cel::make_constant(std::get<std::string>(part)));
    } else if (secrets == Secrets::allowed && has_secret(*expression, binder)) {
      add_with_secrets(*expression, expression->syntax, binder);
    } else {
      parts_.emplace_back(binder.compile(*expression, label_).term);
    }
  }
}

// Takes a chain of + apart, so that no operation is ever given a secret. The Binder refuses any that is left in a part.
void TextTerm::add_with_secrets(const Expression& whole, const cel::Syntax& syntax, Binder& binder) {
  using Kind = cel::Syntax::Kind;
  if (syntax.kind == Kind::call && syntax.text == "+") {
    for (const cel::Syntax& operand : syntax.parts) add_with_secrets(whole, operand, binder);
    return;
  }
  if (const std::string* variable = syntax.kind == Kind::name ? variable_of_secret(syntax.text, binder) : nullptr) {
    parts_.emplace_back(detail::Secrets::placeholder(*variable));
    return;
  }
  // The part is still added to a string, so it is still an error if it is none.
  Expression part = whole;
  part.syntax = {.kind = Kind::call, .offset = syntax.offset, .text = "+", .parts = {{.value = ""}, syntax}};
  parts_.emplace_back(binder.compile(part, label_).term);
}

Value TextTerm::evaluate(cel::Scope& scope) const {
  List pieces;
  std::string text;
  for (const auto& part : parts_) {
    if (const auto* term = std::get_if<cel::TermPointer>(&part)) {
      text += text_to_send((*term)->value(scope), label_);
    } else {
      pieces.emplace_back(std::exchange(text, {}));
      pieces.push_back(std::get<Value>(part));
    }
  }
  if (pieces.empty()) return text;
  pieces.emplace_back(text);
  return pieces;
}

NamedTextTerms::NamedTextTerms(const std::vector<NamedTemplate>& entries, Binder& binder, const std::string& label) {
  for (const auto& [name, text] : entries)
    entries_.emplace_back(name.text, TextTerm(text, binder, label + '.' + name.text, TextTerm::Secrets::allowed));
}

Map NamedTextTerms::evaluate(cel::Scope& scope) const {
  Map texts;
  for (const auto& [name, term] : entries_) texts.set(name, term.evaluate(scope));
  return texts;
}

InputTerm::InputTerm(const std::variant<std::monostate, Expression, Template>& input, Binder& binder,
                     const std::string& label) {
  if (const auto* expression = std::get_if<Expression>(&input)) term_ = binder.compile(*expression, label).term;
  if (const auto* text = std::get_if<Template>(&input)) term_.emplace<TextTerm>(*text, binder, label);
}

InputTerm::Input InputTerm::evaluate(cel::Scope& scope) const {
  if (const auto* text = std::get_if<TextTerm>(&term_)) return {.text = text->evaluate(scope)};
  const auto* term = std::get_if<cel::TermPointer>(&term_);
  if (term == nullptr) return {};
  Value value = without_objects((*term)->value(scope));
  if (cel::is_string(value)) return {.text = std::move(value)};
  return {.text = exact_json(value) + '\n', .is_json = true};
}

}  // namespace cellflow::detail
