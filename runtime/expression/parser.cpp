#include <algorithm>
#include <array>
#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/expression/functions.hpp"
#include "runtime/expression/macro_syntax.hpp"
#include "runtime/expression/syntax.hpp"
#include "state/cells/labels.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail::cel {
namespace {

using Kind = Syntax::Kind;

// Each entry lists the operators of one precedence level, with a space on both sides of each. The lowest precedence
// comes first.
constexpr std::array<std::string_view, 5> binary_operators{" || ", " && ", " < <= > >= == != in ", " + - ", " * / % "};

// "math" and the like are namespaces only in front of their functions, so a variable can still have such a name.
bool is_namespaced_function(const std::string& qualified, std::size_t arguments) {
  // With these numbers of arguments, they are methods of a string.
  if (qualified == "sets.contains" && arguments == 1) return false;
  if (qualified == "regex.replace" && arguments == 2) return false;
  return qualified == "cel.bind" || find_function(qualified) != nullptr;
}

// A recursive-descent parser with one token of lookahead.
class Parser {
 public:
  explicit Parser(std::string_view text) : lexer_(text), token_(lexer_.next()) {}

  Syntax whole_expression() {
    Syntax result = expression();
    if (token_.kind != Token::Kind::end) unexpected("an operator");
    return result;
  }

 private:
  // Returns the current token and advances to the next one.
  Token take() { return std::exchange(token_, lexer_.next()); }

  bool accept(std::string_view symbol) {
    const bool found = token_.text == symbol;
    if (found) take();
    return found;
  }

  void expect(std::string_view symbol) {
    if (!accept(symbol)) unexpected(in_quotes(symbol));
  }

  [[noreturn]] void unexpected(const std::string& wanted) const {
    if (token_.kind == Token::Kind::end)
      throw SourceError(token_.offset, "the expression ends where " + wanted + " should follow");
    std::string hint;
    if (token_.text == "or") hint = "; write || for or";
    if (token_.text == "and") hint = "; write && for and";
    throw SourceError(token_.offset, "expected " + wanted + ", not " + in_quotes(utf8_prefix(token_.text, 40)) + hint);
  }

  Syntax expression() {
    ++nesting_;
    if (nesting_ > deepest_expression) throw_too_deep(token_.offset);
    Syntax result = binary(0);
    const std::size_t offset = token_.offset;
    if (accept("?")) {
      Syntax then = binary(0);
      expect(":");
      result = make_syntax(Kind::call, offset, "?:", parts_of(std::move(result), std::move(then), expression()));
    }
    --nesting_;
    return result;
  }

  // Returns the current token's index in binary_operators, or SIZE_MAX if the token is not a binary operator.
  std::size_t operator_level() const {
    if (token_.kind != Token::Kind::symbol && token_.text != "in") return SIZE_MAX;
    const std::string spaced = ' ' + std::string(token_.text) + ' ';
    for (std::size_t level = 0; level < binary_operators.size(); ++level) {
      if (binary_operators[level].find(spaced) != std::string_view::npos) return level;
    }
    return SIZE_MAX;
  }

  // Parses a chain of operands and the binary operators between them whose level is `lowest_level` or higher.
  Syntax binary(std::size_t lowest_level) {
    Syntax left = unary();
    for (std::size_t level = operator_level(); level != SIZE_MAX && level >= lowest_level; level = operator_level()) {
      const Token symbol = take();
      left = make_syntax(Kind::call, symbol.offset, symbol.text, parts_of(std::move(left), binary(level + 1)));
    }
    return left;
  }

  Syntax unary() {
    std::vector<Token> signs;
    while (token_.text == "!" || token_.text == "-") signs.push_back(take());
    // A minus directly before an integer becomes part of the literal, so that the smallest int can be written.
    const bool negative = !signs.empty() && signs.back().text == "-" && token_.value.kind() == Value::Kind::integer;
    if (negative) signs.pop_back();
    Syntax result = members(primary(negative));
    while (!signs.empty()) {
      const Token& sign = signs.back();
      result = make_syntax(Kind::call, sign.offset, sign.text == "!" ? "!" : "-x", parts_of(std::move(result)));
      signs.pop_back();
    }
    return result;
  }

  // Parses any `[index]`, `.field` and `.method(...)` that follow `target`.
  Syntax members(Syntax target) {
    for (;;) {
      const std::size_t offset = token_.offset;
      if (accept("[")) {
        const std::string_view symbol = accept("?") ? "[?]" : "[]";
        target = make_syntax(Kind::call, offset, symbol, parts_of(std::move(target), expression()));
        expect("]");
      } else if (accept(".")) {
        target = member(std::move(target));
      } else {
        return target;
      }
    }
  }

  Syntax member(Syntax target) {
    const Kind select = accept("?") ? Kind::optional_select : Kind::select;
    if (token_.kind != Token::Kind::name && token_.kind != Token::Kind::quoted_name) unexpected("a field's name");
    const Token name = take();
    if (name.kind == Token::Kind::quoted_name)
      return make_syntax(select, name.offset, name.value.as_string(), parts_of(std::move(target)));
    if (select == Kind::optional_select || !accept("("))
      return make_syntax(select, name.offset, name.text, parts_of(std::move(target)));
    std::vector<Syntax> parts = arguments();
    const std::string qualified = target.text + '.' + std::string(name.text);
    if (target.kind == Kind::name && is_namespaced_function(qualified, parts.size())) {
      Syntax call = make_syntax(Kind::call, target.offset, qualified, std::move(parts));
      if (qualified == "cel.bind") return expand_bind(std::move(call));
      return call;
    }
    parts.insert(parts.begin(), std::move(target));
    return expand_macro(make_syntax(Kind::method, name.offset, name.text, std::move(parts)));
  }

  void end_item(std::string_view close) {
    if (token_.text != close && !accept(",")) unexpected("\",\" or " + in_quotes(close));
  }

  // Parses what follows the opening bracket of a call.
  std::vector<Syntax> arguments() {
    std::vector<Syntax> parts;
    while (!accept(")")) {
      parts.push_back(expression());
      end_item(")");
    }
    return parts;
  }

  // Parses what follows the opening bracket of a list or a map. If an item is marked with "?", the other items are
  // made optionals too, and a function then leaves out the empty ones.
  Syntax container(Kind kind, std::size_t offset) {
    const std::string_view close = kind == Kind::map ? "}" : "]";
    std::vector<Syntax> parts;
    std::vector<std::size_t> unmarked;
    bool has_mark = false;
    while (!accept(close)) {
      const bool is_marked = accept("?");
      has_mark = has_mark || is_marked;
      parts.push_back(expression());
      const bool gives_tags = kind == Kind::map && parts.back().value == Value(tags_key);
      if (kind == Kind::map) {
        expect(":");
        parts.push_back(expression());
      }
      if (!is_marked && !gives_tags) unmarked.push_back(parts.size() - 1);
      end_item(close);
    }
    if (!has_mark) return make_syntax(kind, offset, {}, std::move(parts));
    for (const std::size_t at : unmarked)
      parts[at] = make_syntax(Kind::call, offset, "optional.of", parts_of(std::move(parts[at])));
    return make_syntax(Kind::call, offset, "@?", parts_of(make_syntax(kind, offset, {}, std::move(parts))));
  }

  Syntax literal(bool negative) {
    const Token token = take();
    if (token.value.kind() != Value::Kind::integer) return {.offset = token.offset, .value = token.value};
    const auto size = token.value.as<std::uint64_t>();
    if (size > std::uint64_t{INT64_MAX} + (negative ? 1 : 0))
      throw SourceError(token.offset, "this number is out of range");
    return {.offset = token.offset, .value = static_cast<std::int64_t>(negative ? 0 - size : size)};
  }

  Syntax primary(bool negative) {
    const std::size_t offset = token_.offset;
    if (token_.kind == Token::Kind::literal) return literal(negative);
    if (accept("[")) return container(Kind::list, offset);
    if (accept("{")) return container(Kind::map, offset);
    if (accept("(")) {
      Syntax inner = expression();
      expect(")");
      return inner;
    }
    if (accept("true")) return {.offset = offset, .value = true};
    if (accept("false")) return {.offset = offset, .value = false};
    if (accept("null")) return {.offset = offset};
    if (token_.kind != Token::Kind::name) unexpected("a value");
    if (!is_name(token_.text)) throw SourceError(offset, in_quotes(token_.text) + " is a reserved word");
    const Token name = take();
    if (!accept("(")) return make_syntax(Kind::name, offset, name.text, {});
    Syntax call = make_syntax(Kind::call, offset, name.text, arguments());
    if (name.text != "has") return call;
    if (call.parts.size() != 1 || call.parts[0].kind != Kind::select)
      throw SourceError(offset, "has() takes a field, as in has(order.id); for any key, write 'key' in order");
    call.parts[0].kind = Kind::has;
    return std::move(call.parts[0]);
  }

  Lexer lexer_;
  Token token_;
  std::size_t nesting_ = 0;
};

// Appends the free names in `syntax` to `uses`. `field` is the key that the parent node reads from `syntax`, if any,
// and `bound` holds the variables of the enclosing macros.
void collect_names(const Syntax& syntax, const std::string* field, std::vector<std::string_view>& bound,
                   std::vector<NameUse>& uses) {
  if (syntax.kind == Kind::name && std::ranges::find(bound, syntax.text) == bound.end())
    uses.push_back({.name = syntax.text, .offset = syntax.offset, .field = field});
  if (syntax.parts.empty()) return;
  const bool reads_field =
      syntax.kind == Kind::select || syntax.kind == Kind::optional_select || syntax.kind == Kind::has;
  collect_names(syntax.parts[0], reads_field ? &syntax.text : nullptr, bound, uses);
  // A macro's variables are visible in every part but the first. Other kinds of node have none.
  bound.insert(bound.end(), syntax.variables.begin(), syntax.variables.end());
  for (const Syntax& part : std::span(syntax.parts).subspan(1)) collect_names(part, nullptr, bound, uses);
  bound.resize(bound.size() - syntax.variables.size());
}

}  // namespace

Syntax parse(std::string_view text) {
  if (text.size() > longest_expression)
    throw SourceError(0, "the expression is longer than " + std::to_string(longest_expression) + " bytes");
  return Parser(text).whole_expression();
}

std::vector<NameUse> free_names(const Syntax& syntax) {
  std::vector<std::string_view> bound;
  std::vector<NameUse> uses;
  collect_names(syntax, nullptr, bound, uses);
  return uses;
}

}  // namespace cellflow::detail::cel
