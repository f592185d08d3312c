#include "runtime/expression/compiler.hpp"

#include <algorithm>

#include "runtime/expression/operators.hpp"
#include "state/cells/labels.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail::cel {
namespace {

using Kind = Syntax::Kind;
using Shapes = std::vector<Shape>;

std::vector<const Builtin*> all_functions() {
  std::vector<const Builtin*> all;
  for (const auto group : {string_functions(), list_functions(), number_functions()}) {
    for (const Builtin& function : group) all.push_back(&function);
  }
  return all;
}

std::string unknown_function(const std::string& name) {
  std::vector<std::string> names{"has", "all", "exists", "exists_one", "map", "filter"};
  for (const Builtin* function : all_functions()) {
    names.emplace_back(function->name);
    if (function->name.ends_with('.' + name))
      return "unknown function " + in_quotes(name) + "; did you mean " + in_quotes(function->name) + '?';
  }
  return "unknown function " + in_quotes(name) + suggestion(name, names);
}

// Why the function cannot be called so; or nothing.
std::string misuse(const Builtin& function, const Syntax& call) {
  const bool as_method = call.kind == Kind::method;
  if (function.style == (as_method ? Builtin::Style::function : Builtin::Style::method))
    return "write " + (as_method ? call.text + "(x), not x." + call.text + "()"
                                 : "x." + call.text + "(), not " + call.text + "(x)");
  if (call.parts.size() >= function.fewest && call.parts.size() <= function.most) return "";
  const auto count = [&](std::size_t arguments) { return std::to_string(arguments - (as_method ? 1 : 0)); };
  return call.text + "() takes " + count(function.fewest) +
         (function.most != function.fewest ? " to " + count(function.most) : "") + " arguments, not " +
         count(call.parts.size());
}

bool all_are(const Shapes& shapes, Shape shape) {
  return std::ranges::all_of(shapes, [&](Shape other) { return other == shape; });
}

Shape common_shape(const Shapes& shapes) { return all_are(shapes, shapes[0]) ? shapes[0] : Shape::unknown; }

Shape item_shape(Shape list) noexcept { return list == Shape::integers ? Shape::integer : Shape::unknown; }

class Compiler {
 public:
  // Without names, what is unknown becomes an error at evaluation.
  explicit Compiler(Names* names) noexcept : names_(names) {}

  Compiled compile(const Syntax& syntax) {
    if (syntax.kind == Kind::literal) return {make_constant(syntax.value), shape_of(syntax.value)};
    if (syntax.kind == Kind::name) return name(syntax);
    if (syntax.kind == Kind::macro) return macro(syntax);
    if (syntax.kind == Kind::method && find_function(syntax.text) == nullptr)
      return fault(syntax, unknown_function(syntax.text));
    Terms parts;
    Shapes shapes;
    for (const Syntax& part : syntax.parts) {
      Compiled compiled = compile(part);
      parts.push_back(std::move(compiled.term));
      shapes.push_back(compiled.shape);
    }
    const bool constant = std::ranges::all_of(parts, [&](const TermPointer& part) {
      // A map that sets tags must be evaluated each time.
      return part->constant() != nullptr && (syntax.kind != Kind::map || *part->constant() != Value(tags_key));
    });
    Compiled compiled = combine(syntax, std::move(parts), shapes);
    return constant && syntax.text != "lists.range" ? folded(std::move(compiled)) : std::move(compiled);
  }

 private:
  static const Builtin* find_function(const std::string& name) {
    static const std::vector<const Builtin*> functions = all_functions();
    const auto found = std::ranges::find(functions, name, &Builtin::name);
    return found == functions.end() ? nullptr : *found;
  }

  // An error stays for the evaluation, where it may not matter.
  static Compiled folded(Compiled compiled) {
    try {
      Scope scope(nullptr, nullptr, nullptr);
      const Value value = compiled.term->value(scope);
      return {make_constant(value), shape_of(value)};
    } catch (const Error&) {
      return compiled;
    }
  }

  Compiled fault(const Syntax& syntax, const std::string& message) const {
    if (names_ != nullptr) throw SourceError(syntax.offset, message);
    return {make_error(message)};
  }

  Compiled name(const Syntax& syntax) {
    for (std::size_t depth = locals_.size(); depth-- > 0;) {
      if (locals_[depth].first == syntax.text) return {make_local(depth), locals_[depth].second};
    }
    std::vector<std::string> known{"true", "false", "null"};
    if (names_ != nullptr) {
      if (std::optional<Compiled> found = names_->find(syntax.text)) return std::move(*found);
      std::ranges::move(names_->all(), std::back_inserter(known));
    }
    for (const auto& local : locals_) known.push_back(local.first);
    return fault(syntax, "unknown name " + in_quotes(syntax.text) + suggestion(syntax.text, known));
  }

  Compiled macro(const Syntax& syntax) {
    if (locals_.size() == deepest_macro)
      throw SourceError(syntax.offset, "macros are nested more than " + std::to_string(deepest_macro) + " deep");
    Compiled last = compile(syntax.parts[0]);
    const Shape range = last.shape;
    Terms parts;
    parts.push_back(std::move(last.term));
    locals_.emplace_back(syntax.variable, item_shape(range));
    for (const Syntax& body : std::span(syntax.parts).subspan(1)) {
      last = compile(body);
      parts.push_back(std::move(last.term));
    }
    locals_.pop_back();
    const bool integers =
        syntax.text == "map" ? last.shape == Shape::integer : syntax.text == "filter" && range == Shape::integers;
    return {make_macro(syntax.text, locals_.size(), std::move(parts)), integers ? Shape::integers : Shape::other};
  }

  Compiled combine(const Syntax& syntax, Terms parts, const Shapes& shapes) {
    switch (syntax.kind) {
      case Kind::select:
      case Kind::has: return {make_select(std::move(parts[0]), syntax.text, syntax.kind == Kind::has)};
      case Kind::list:
        return {make_list(std::move(parts)), all_are(shapes, Shape::integer) ? Shape::integers : Shape::other};
      case Kind::map: return {make_map(std::move(parts)), Shape::other};
      default: break;
    }
    if (TermPointer term = make_operator(syntax.text, parts)) return {std::move(term), operator_shape(syntax, shapes)};
    return call(syntax, std::move(parts), shapes);
  }

  Shape operator_shape(const Syntax& syntax, const Shapes& shapes) {
    const std::string& symbol = syntax.text;
    if (symbol == "?:") return common_shape({shapes[1], shapes[2]});
    if (symbol == "[]") return item_shape(shapes[0]);
    if (symbol == "%") return Shape::integer;
    if (symbol != "+" && symbol != "-" && symbol != "*" && symbol != "/" && symbol != "-x") return Shape::other;
    if (std::ranges::count(shapes, Shape::real) != 0) return Shape::real;
    if (symbol == "/" && std::ranges::count(shapes, Shape::unknown) != 0 && names_ != nullptr)
      names_->note_uncertain_division(syntax.offset);
    return common_shape(shapes);
  }

  Compiled call(const Syntax& syntax, Terms parts, const Shapes& shapes) const {
    const Builtin* function = find_function(syntax.text);
    if (function == nullptr) return fault(syntax, unknown_function(syntax.text));
    if (const std::string wrong = misuse(*function, syntax); !wrong.empty()) return fault(syntax, wrong);
    if (const Value* pattern = syntax.text == "matches" ? parts[1]->constant() : nullptr) {
      try {
        return {make_match(std::move(parts[0]), Pattern(to_text(*pattern, "matches()"))), Shape::other};
      } catch (const Error& error) {
        return fault(syntax.parts[1], error.what());
      }
    }
    const Shape like_arguments = shapes[0] == Shape::integers ? Shape::integer : common_shape(shapes);
    const Shape number = like_arguments == Shape::other ? Shape::unknown : like_arguments;
    return {make_call(*function, std::move(parts)), function->result == Shape::unknown ? number : function->result};
  }

  Names* names_;
  std::vector<std::pair<std::string, Shape>> locals_;
};

}  // namespace

Shape shape_of(const Value& value) noexcept {
  if (is_number(value)) return is_double(value) ? Shape::real : Shape::integer;
  return is_list(value) && std::ranges::all_of(read<List>(value), is_int) ? Shape::integers : Shape::other;
}

Compiled compile(const Syntax& syntax, Names& names) { return Compiler(&names).compile(syntax); }

Value evaluate(std::string_view text) {
  Scope scope(nullptr, nullptr, nullptr);
  return Compiler(nullptr).compile(parse(text)).term->value(scope);
}

}  // namespace cellflow::detail::cel
