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

#include "runtime/expression/syntax.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail::cel {
namespace {

using Kind = Syntax::Kind;

// Each entry lists the operators of one precedence level, with a space on both sides of each. The lowest precedence
// comes first.
constexpr std::array<std::string_view, 5> binary_operators{" || ", " && ", " < <= > >= == != in ", " + - ", " * / % "};

[[noreturn]] void throw_too_deep(std::size_t offset) {
  throw SourceError(offset, "the expression is nested more than " + std::to_string(deepest_expression) +
                                " deep; split it into nodes");
}

template <class... Parts>
std::vector<Syntax> parts_of(Parts... parts) {
  std::vector<Syntax> all;
  (all.push_back(std::move(parts)), ...);
  return all;
}

Syntax make_syntax(Kind kind, std::size_t offset, std::string_view text, std::vector<Syntax> parts) {
  Syntax made{.kind = kind, .offset = offset, .text = std::string(text), .parts = std::move(parts)};
  for (const Syntax& part : made.parts) made.depth = std::max(made.depth, part.depth + 1);
  if (made.depth > deepest_expression) throw_too_deep(offset);
  return made;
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
        target = make_syntax(Kind::call, offset, "[]", parts_of(std::move(target), expression()));
        expect("]");
      } else if (accept(".")) {
        target = member(std::move(target));
      } else {
        return target;
      }
    }
  }

  Syntax member(Syntax target) {
    if (token_.kind != Token::Kind::name && token_.kind != Token::Kind::quoted_name) unexpected("a field's name");
    const Token name = take();
    if (name.kind == Token::Kind::quoted_name)
      return make_syntax(Kind::select, name.offset, name.value.as_string(), parts_of(std::move(target)));
    if (!accept("(")) return make_syntax(Kind::select, name.offset, name.text, parts_of(std::move(target)));

    // "math" and "lists" are namespaces only in front of these functions, so a variable can still have either name.
    constexpr std::array namespaced_functions{"math.abs",   "math.ceil", "math.floor", "math.greatest", "math.least",
                                              "math.round", "math.sqrt", "math.trunc", "lists.range"};
    const std::string qualified = target.text + '.' + std::string(name.text);
    if (target.kind == Kind::name && std::ranges::find(namespaced_functions, qualified) != namespaced_functions.end())
      return make_syntax(Kind::call, target.offset, qualified, sequence(")", {}));
    Syntax call = make_syntax(Kind::method, name.offset, name.text, sequence(")", parts_of(std::move(target))));
    constexpr std::array macros{"all", "exists", "exists_one", "filter", "map"};
    if (std::ranges::find(macros, name.text) != macros.end()) return as_macro(std::move(call));
    return call;
  }

  static Syntax as_macro(Syntax call) {
    const bool fits = call.parts.size() == 3 || (call.parts.size() == 4 && call.text == "map");
    if (!fits || call.parts[1].kind != Kind::name)
      throw SourceError(call.offset,
                        call.text + "() takes a name and an expression, as in xs." + call.text + "(x, x > 0)");
    call.kind = Kind::macro;
    call.variable = call.parts[1].text;
    call.parts.erase(call.parts.begin() + 1);
    return call;
  }

  // Appends comma-separated expressions to `parts`, up to the bracket `close`. A map's items are `key: value` pairs.
  std::vector<Syntax> sequence(std::string_view close, std::vector<Syntax> parts) {
    while (!accept(close)) {
      parts.push_back(expression());
      if (close == "}") {
        expect(":");
        parts.push_back(expression());
      }
      if (token_.text != close && !accept(",")) unexpected("\",\" or " + in_quotes(close));
    }
    return parts;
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
    if (accept("[")) return make_syntax(Kind::list, offset, {}, sequence("]", {}));
    if (accept("{")) return make_syntax(Kind::map, offset, {}, sequence("}", {}));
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
    Syntax call = make_syntax(Kind::call, offset, name.text, sequence(")", {}));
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
  const bool reads_field = syntax.kind == Kind::select || syntax.kind == Kind::has;
  collect_names(syntax.parts[0], reads_field ? &syntax.text : nullptr, bound, uses);
  // A macro's variable is visible in every part but the first. Other kinds of node have an empty `variable`.
  bound.emplace_back(syntax.variable);
  for (const Syntax& part : std::span(syntax.parts).subspan(1)) collect_names(part, nullptr, bound, uses);
  bound.pop_back();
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
