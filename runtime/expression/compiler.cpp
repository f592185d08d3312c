#include "runtime/expression/compiler.hpp"

#include <algorithm>
#include <cellflow/error.hpp>
#include <iterator>
#include <span>
#include <utility>

#include "runtime/expression/operators.hpp"
#include "runtime/expression/pattern.hpp"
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

// Returns the error message if the call has the wrong style or number of arguments, and an empty string if it is valid.
std::string call_problem(const Builtin& function, const Syntax& call) {
  const bool as_method = call.kind == Kind::method;
  if (as_method && function.style == Builtin::Style::function)
    return "write " + call.text + "(x), not x." + call.text + "()";
  if (!as_method && function.style == Builtin::Style::method)
    return "write x." + call.text + "(), not " + call.text + "(x)";
  if (call.parts.size() >= function.min_arguments && call.parts.size() <= function.max_arguments) return "";
  const auto count = [&](std::size_t arguments) { return std::to_string(arguments - (as_method ? 1 : 0)); };
  return call.text + "() takes " + count(function.min_arguments) +
         (function.max_arguments != function.min_arguments ? " to " + count(function.max_arguments) : "") +
         " arguments, not " + count(call.parts.size());
}

bool all_are(const Shapes& shapes, Shape shape) {
  return std::ranges::all_of(shapes, [&](Shape other) { return other == shape; });
}

Shape common_shape(const Shapes& shapes) { return all_are(shapes, shapes[0]) ? shapes[0] : Shape::unknown; }

Shape item_shape(Shape list) noexcept { return list == Shape::integers ? Shape::integer : Shape::unknown; }

// Turns a syntax tree into Terms, and evaluates the constant parts in advance.
class Compiler {
 public:
  // If `names` is null, an unknown name or function compiles to a term that throws when it is evaluated.
  explicit Compiler(Names* names) noexcept : names_(names) {}

  Compiled compile(const Syntax& syntax) {
    if (syntax.kind == Kind::literal) return {make_constant(syntax.value), shape_of(syntax.value)};
    if (syntax.kind == Kind::name) return compile_name(syntax);
    if (syntax.kind == Kind::macro) return compile_macro(syntax);
    if (syntax.kind == Kind::method && find_function(syntax.text) == nullptr)
      return report_error(syntax, unknown_function(syntax.text));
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
    if (constant && syntax.text != "lists.range") return fold_constant(std::move(compiled));
    return compiled;
  }

 private:
  // The variable of a macro.
  struct Local {
    std::string name;
    Shape shape;
  };

  static const Builtin* find_function(const std::string& name) {
    static const std::vector<const Builtin*> functions = all_functions();
    const auto found = std::ranges::find(functions, name, &Builtin::name);
    return found == functions.end() ? nullptr : *found;
  }

  // Replaces a term whose operands are all constant by its value. A term that fails is kept as it is, because the
  // expression may never evaluate that term, or may ignore its error.
  static Compiled fold_constant(Compiled compiled) {
    try {
      Scope scope(nullptr, nullptr, nullptr);
      const Value value = compiled.term->value(scope);
      return {make_constant(value), shape_of(value)};
    } catch (const Error&) {
      return compiled;
    }
  }

  // Throws now if there are names to compile against. Otherwise returns a term that throws when it is evaluated.
  Compiled report_error(const Syntax& syntax, const std::string& message) const {
    if (names_ != nullptr) throw SourceError(syntax.offset, message);
    return {make_error(message)};
  }

  Compiled compile_name(const Syntax& syntax) {
    // The innermost macro's variable hides any other of the same name.
    for (std::size_t count = locals_.size(); count > 0; --count) {
      const std::size_t depth = count - 1;
      if (locals_[depth].name == syntax.text) return {make_local(depth), locals_[depth].shape};
    }
    std::vector<std::string> known{"true", "false", "null"};
    if (names_ != nullptr) {
      if (std::optional<Compiled> found = names_->find(syntax.text)) return std::move(*found);
      std::ranges::move(names_->all(), std::back_inserter(known));
    }
    for (const Local& local : locals_) known.push_back(local.name);
    return report_error(syntax, "unknown name " + in_quotes(syntax.text) + suggestion(syntax.text, known));
  }

  Compiled compile_macro(const Syntax& syntax) {
    if (locals_.size() == deepest_macro)
      throw SourceError(syntax.offset, "macros are nested more than " + std::to_string(deepest_macro) + " deep");
    Compiled last = compile(syntax.parts[0]);
    const Shape range = last.shape;
    Terms parts;
    parts.push_back(std::move(last.term));
    locals_.push_back({.name = syntax.variable, .shape = item_shape(range)});
    for (const Syntax& body : std::span(syntax.parts).subspan(1)) {
      last = compile(body);
      parts.push_back(std::move(last.term));
    }
    locals_.pop_back();
    const bool integers =
        (syntax.text == "map" && last.shape == Shape::integer) || (syntax.text == "filter" && range == Shape::integers);
    return {make_macro(syntax.text, locals_.size(), std::move(parts)), integers ? Shape::integers : Shape::other};
  }

  // Makes the term for `syntax` from its compiled parts.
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
    return compile_call(syntax, std::move(parts), shapes);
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

  Compiled compile_call(const Syntax& syntax, Terms parts, const Shapes& shapes) const {
    const Builtin* function = find_function(syntax.text);
    if (function == nullptr) return report_error(syntax, unknown_function(syntax.text));
    if (const std::string problem = call_problem(*function, syntax); !problem.empty())
      return report_error(syntax, problem);
    // A constant regular expression is compiled once, here.
    const Value* pattern = syntax.text == "matches" ? parts[1]->constant() : nullptr;
    if (pattern != nullptr) {
      try {
        return {make_match(std::move(parts[0]), Pattern(to_text(*pattern, "matches()"))), Shape::other};
      } catch (const Error& error) {
        return report_error(syntax.parts[1], error.what());
      }
    }
    const Shape like_arguments = shapes[0] == Shape::integers ? Shape::integer : common_shape(shapes);
    const Shape number = like_arguments == Shape::other ? Shape::unknown : like_arguments;
    return {make_call(*function, std::move(parts)), function->result == Shape::unknown ? number : function->result};
  }

  Names* names_;
  std::vector<Local> locals_;  // one for each enclosing macro, outermost first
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
