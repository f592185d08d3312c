// The texts that call nodes send: the words of a command, headers, and the like.
#pragma once

#include <cellflow/value.hpp>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "runtime/expression/term.hpp"
#include "runtime/workflow/name_scope.hpp"
#include "runtime/workflow/spec_parts.hpp"

namespace cellflow::detail {

// Returns a string unchanged, and any other value as JSON. Throws Error for null, with `label` before the message.
std::string text_to_send(const Value& given, const std::string& label);

// A compiled Template. The constructors throw WorkflowError.
class TextTerm {
 public:
  enum class Secrets : bool { refused, allowed };

  // If `label` is not empty, an error in evaluating the text starts with it.
  TextTerm(const Template& text, Binder& binder, std::string label = {}, Secrets secrets = Secrets::refused);

  // Whether the expression names a secret, and so must be compiled as a TextTerm.
  static bool has_secret(const Expression& expression, const Binder& binder);

  // Returns a secret text, as detail::Secrets describes it. It is a string unless the template has a secret.
  Value evaluate(cel::Scope& scope) const;

 private:
  void add_with_secrets(const Expression& whole, const cel::Syntax& syntax, Binder& binder);

  std::string label_;
  std::vector<std::variant<cel::TermPointer, Value>> parts_;  // a Value is the placeholder of a secret
};

// The compiled entries of `env` or `headers`, which may have secrets.
class NamedTextTerms {
 public:
  NamedTextTerms(const std::vector<NamedTemplate>& entries, Binder& binder, const std::string& label);

  // Returns a map from each name to its secret text.
  Map evaluate(cel::Scope& scope) const;

  bool empty() const noexcept { return entries_.empty(); }

 private:
  std::vector<std::pair<std::string, TextTerm>> entries_;
};

// A compiled `stdin` or `body`.
class InputTerm {
 public:
  InputTerm(const std::variant<std::monostate, Expression, Template>& input, Binder& binder, const std::string& label);

  struct Input {
    Value text{};          // null if the node has no such key
    bool is_json = false;  // whether the expression gave no string, and so `text` is its JSON
  };

  Input evaluate(cel::Scope& scope) const;

 private:
  std::variant<std::monostate, cel::TermPointer, TextTerm> term_;
};

std::string exact_json(const Value& value);

}  // namespace cellflow::detail
