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
  for (const auto group : {string_functions(), list_functions(), number_functions(), optional_functions(),
                           regex_functions(), time_functions()}) {
    for (const Builtin& function : group) all.push_back(&function);
  }
  return all;
}

std::string unknown_function(const std::string& name) {
  std::vector<std::string> names{"has",     "all",       "exists",        "exists_one",   "map",
                                 "filter",  "existsOne", "transformList", "transformMap", "transformMapEntry",
                                 "sortBy",  "optMap",    "optFlatMap",    "or",           "orValue",
                                 "cel.bind"};
  for (const Builtin* function : all_functions()) {
    if (function->name.starts_with('@')) continue;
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

// Returns the shape of a number that is made from arguments of these shapes.
Shape number_shape(const Shapes& arguments) {
  if (arguments.empty()) return Shape::unknown;
  const Shape common = arguments[0] == Shape::integers ? Shape::integer : common_shape(arguments);
  return common == Shape::integer || common == Shape::real ? common : Shape::unknown;
}

// Returns why == between these shapes is a mistake, or null. CEL's type checker refuses such comparisons too.
const char* equality_problem(const Shapes& shapes) {
  if (shapes[0] == shapes[1] || std::ranges::count(shapes, Shape::unknown) != 0) return nullptr;
  if (std::ranges::count(shapes, Shape::optional) != 0)
    return "an optional equals only another optional; use hasValue(), value() or orValue()";
  if (std::ranges::count(shapes, Shape::time) != 0)
    return "a timestamp or a duration equals only another one; use timestamp() or duration() on both sides";
  return nullptr;
}

bool is_constant(const TermPointer& term) noexcept { return term->constant() != nullptr; }

// The compiled operands of one operation.
struct Parts {
  void add(Compiled part) {
    terms.push_back(std::move(part.term));
    shapes.push_back(part.shape);
    kernels.push_back(std::move(part.kernel));
  }

  bool all_have_kernels() const noexcept { return std::ranges::count(kernels, nullptr) == 0; }

  Terms terms;
  Shapes shapes;
  Kernels kernels;
};

// Turns a syntax tree into Terms and Kernels, and evaluates the constant parts in advance.
class Compiler {
 public:
  // If `names` is null, an unknown name or function compiles to a term that throws when it is evaluated.
  explicit Compiler(Names* names) noexcept : names_(names) {}

  Compiled compile(const Syntax& syntax) {
    if (syntax.kind == Kind::literal) return compile_constant(syntax.value);
    if (syntax.kind == Kind::name) return compile_name(syntax);
    if (syntax.kind == Kind::macro) return compile_macro(syntax);
    if (syntax.kind == Kind::bind) return compile_bind(syntax);
    if (syntax.kind == Kind::method && (syntax.text == "or" || syntax.text == "orValue"))
      return compile_alternative(syntax);
    if (syntax.kind == Kind::method && find_function(syntax.text) == nullptr)
      return report_error(syntax, unknown_function(syntax.text));
    if (is_method_of_variable(syntax)) return compile_as_method(syntax);
    if (syntax.kind == Kind::select && names_ != nullptr) check_column_of_table(syntax);
    Parts parts;
    for (const Syntax& part : syntax.parts) parts.add(compile(part));
    // A map that sets tags must be evaluated each time, and by its Term.
    const auto is_tags_key = [](const TermPointer& part) {
      return is_constant(part) && *part->constant() == Value(tags_key);
    };
    const bool sets_tags = syntax.kind == Kind::map && std::ranges::any_of(parts.terms, is_tags_key);
    const bool constant = !sets_tags && std::ranges::all_of(parts.terms, is_constant);
    const bool has_kernel = !sets_tags && parts.all_have_kernels();
    Compiled compiled = combine(syntax, std::move(parts));
    if (!has_kernel) compiled.kernel = nullptr;
    if (constant && syntax.text != "lists.range") return fold_constant(std::move(compiled));
    return compiled;
  }

  Compiled compile_append(const Syntax& syntax) {
    Parts parts;
    for (const Syntax& part : syntax.parts) parts.add(compile(part));
    return {make_append(parts.terms), operator_shape(syntax, parts.shapes),
            parts.all_have_kernels() ? operator_kernel("+", parts.kernels) : nullptr};
  }

 private:
  // The variable of a macro.
  struct Local {
    std::string name;
    Shape shape = Shape::unknown;
    bool is_of_bind = false;
  };

  // Replaces a term whose operands are all constant by its value. A term that fails is kept as it is, because the
  // expression may never evaluate that term, or may ignore its error.
  static Compiled fold_constant(Compiled compiled) {
    try {
      Scope scope(nullptr, nullptr, nullptr);
      return compile_constant(compiled.term->value(scope));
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
      const Local& local = locals_[depth];
      if (local.name != syntax.text) continue;
      return {local.is_of_bind ? make_bound_local(depth) : make_local(depth), local.shape, local_kernel(depth)};
    }
    std::vector<std::string> known{"true", "false", "null"};
    if (names_ != nullptr) {
      if (std::optional<Compiled> found = names_->find(syntax.text)) return std::move(*found);
      std::ranges::move(names_->all(), std::back_inserter(known));
    }
    for (const Local& local : locals_) known.push_back(local.name);
    return report_error(syntax, "unknown name " + in_quotes(syntax.text) + suggestion(syntax.text, known));
  }

  // After `table[?key]`, a wrong column would silently give nothing.
  void check_column_of_table(const Syntax& select) {
    const Syntax& row = select.parts[0];
    if ((row.text != "[]" && row.text != "[?]") || row.parts.size() != 2 || row.parts[0].kind != Kind::name) return;
    const Compiled table = compile_name(row.parts[0]);
    if (table.shape != Shape::table || !is_constant(table.term)) return;
    const Map& rows = table.term->constant()->as_map();
    const auto lacks_column = [&](const Map::Entry& entry) {
      return is_map(entry.second) && entry.second.as_map().find(select.text) == nullptr;
    };
    if (rows.empty() || !std::ranges::all_of(rows, lacks_column)) return;
    throw SourceError(select.offset, "the table " + in_quotes(row.parts[0].text) + " has no column " +
                                         in_quotes(select.text) +
                                         advice(select.text, keys_of(rows.begin()->second.as_map())));
  }

  void check_membership(const Syntax& syntax, const Parts& parts) const {
    const Value* const list = parts.terms[1]->constant();
    if (names_ == nullptr || list == nullptr || !is_list(*list) || list->as_list().empty()) return;
    const auto problem = [&](const Value& item) { return equality_problem({parts.shapes[0], shape_of(item)}); };
    if (std::ranges::all_of(list->as_list(), problem)) throw SourceError(syntax.offset, problem(list->at(0)));
  }

  void check_room_for_variables(const Syntax& syntax) const {
    if (locals_.size() + syntax.variables.size() > deepest_macro)
      throw SourceError(syntax.offset, "macros are nested more than " + std::to_string(deepest_macro) + " deep");
  }

  Compiled compile_macro(const Syntax& syntax) {
    check_room_for_variables(syntax);
    const Macro macro = Macro::of(syntax, locals_.size());
    Parts parts;
    parts.add(compile(syntax.parts[0]));
    const Shape range = parts.shapes[0];
    if (macro.has_two_variables)
      locals_.push_back({.name = syntax.variables[0], .shape = item_shape(range)});  // An index is an int too.
    locals_.push_back({.name = syntax.variables.back(), .shape = item_shape(range)});
    for (const Syntax& body : std::span(syntax.parts).subspan(1)) parts.add(compile(body));
    locals_.resize(macro.depth);
    const bool integers = (macro.kind == Macro::Kind::map && parts.shapes.back() == Shape::integer) ||
                          (macro.kind == Macro::Kind::filter && range == Shape::integers);
    return {make_macro(macro, std::move(parts.terms)), integers ? Shape::integers : Shape::other,
            parts.all_have_kernels() ? macro_kernel(macro, parts.kernels) : nullptr};
  }

  Compiled compile_bind(const Syntax& syntax) {
    check_room_for_variables(syntax);
    Parts parts;
    parts.add(compile(syntax.parts[0]));
    locals_.push_back({.name = syntax.variables[0], .shape = parts.shapes[0], .is_of_bind = true});
    parts.add(compile(syntax.parts[1]));
    locals_.pop_back();
    return {make_bind(locals_.size(), std::move(parts.terms)), parts.shapes[1],
            parts.all_have_kernels() ? bind_kernel(locals_.size(), parts.kernels) : nullptr};
  }

  // or() and orValue() evaluate their argument only if they need it, so they are no Builtins.
  Compiled compile_alternative(const Syntax& syntax) {
    if (syntax.parts.size() != 2) return report_error(syntax, syntax.text + "() takes 1 argument");
    const bool unwraps = syntax.text == "orValue";
    Parts parts;
    for (const Syntax& part : syntax.parts) parts.add(compile(part));
    return {make_alternative(unwraps, std::move(parts.terms)), unwraps ? Shape::unknown : Shape::optional,
            parts.all_have_kernels() ? alternative_kernel(unwraps, parts.kernels) : nullptr};
  }

  // regex.replace(a, b, c) is the method of a string where a variable has the name `regex`.
  bool is_method_of_variable(const Syntax& syntax) const {
    if (syntax.kind != Kind::call || syntax.text != "regex.replace" || syntax.parts.size() != 3) return false;
    if (syntax.parts[2].value.kind() == Value::Kind::string) return false;
    if (std::ranges::count(locals_, "regex", &Local::name) != 0) return true;
    return names_ != nullptr && std::ranges::count(names_->all(), "regex") != 0;
  }

  Compiled compile_as_method(Syntax call) {
    call.kind = Kind::method;
    call.text = "replace";
    call.parts.insert(call.parts.begin(), Syntax{.kind = Kind::name, .offset = call.offset, .text = "regex"});
    return compile(call);
  }

  // Compiles `syntax` from its compiled parts.
  Compiled combine(const Syntax& syntax, Parts parts) {
    const bool only_test = syntax.kind == Kind::has;
    switch (syntax.kind) {
      case Kind::select:
      case Kind::has:
        return {make_select(std::move(parts.terms[0]), syntax.text, only_test), Shape::unknown,
                select_kernel(parts.kernels[0], syntax.text, only_test)};
      case Kind::optional_select:
        parts.add(compile_constant(syntax.text));
        return {make_operator("[?]", parts.terms), Shape::optional, operator_kernel("[?]", parts.kernels)};
      case Kind::list:
        return {make_list(std::move(parts.terms)),
                all_are(parts.shapes, Shape::integer) ? Shape::integers : Shape::other, list_kernel(parts.kernels)};
      case Kind::map: return {make_map(std::move(parts.terms)), Shape::other, map_kernel(parts.kernels)};
      default: break;
    }
    if (syntax.text == "in") check_membership(syntax, parts);
    if (is_lookup(syntax, parts.shapes)) return compile_lookup(syntax, std::move(parts));
    if (TermPointer term = make_operator(syntax.text, parts.terms))
      return {std::move(term), operator_shape(syntax, parts.shapes), operator_kernel(syntax.text, parts.kernels)};
    return compile_call(syntax, std::move(parts));
  }

  static bool is_lookup(const Syntax& syntax, const Shapes& shapes) {
    if (syntax.text == "in") return shapes[1] == Shape::table;
    return (syntax.text == "[]" || syntax.text == "[?]") && shapes[0] == Shape::table;
  }

  Compiled compile_lookup(const Syntax& syntax, Parts parts) {
    const Builtin& key_function = *find_function("@key");
    const std::size_t key = syntax.text == "in" ? 0 : 1;
    Terms given;
    given.push_back(std::move(parts.terms[key]));
    parts.terms[key] = make_call(key_function, std::move(given));
    parts.kernels[key] = call_kernel(key_function, {parts.kernels[key]});
    const bool is_named = syntax.text == "[]" && syntax.parts[0].kind == Kind::name;
    return {
        is_named ? make_lookup(syntax.parts[0].text, std::move(parts.terms)) : make_operator(syntax.text, parts.terms),
        operator_shape(syntax, parts.shapes), operator_kernel(syntax.text, parts.kernels)};
  }

  Shape operator_shape(const Syntax& syntax, const Shapes& shapes) {
    const std::string& symbol = syntax.text;
    if (symbol == "?:") return common_shape({shapes[1], shapes[2]});
    if (symbol == "[]") return item_shape(shapes[0]);
    if (symbol == "[?]") return Shape::optional;
    if ((symbol == "==" || symbol == "!=") && names_ != nullptr && equality_problem(shapes) != nullptr)
      throw SourceError(syntax.offset, equality_problem(shapes));
    if (symbol == "%") return Shape::integer;
    if (symbol != "+" && symbol != "-" && symbol != "*" && symbol != "/" && symbol != "-x") return Shape::other;
    if (std::ranges::count(shapes, Shape::real) != 0) return Shape::real;
    if (symbol == "/" && std::ranges::count(shapes, Shape::unknown) != 0 && names_ != nullptr)
      names_->note_uncertain_division(syntax.offset);
    return common_shape(shapes);
  }

  Compiled compile_call(const Syntax& syntax, Parts parts) const {
    const Builtin* function = find_function(syntax.text);
    if (function == nullptr) return report_error(syntax, unknown_function(syntax.text));
    if (const std::string problem = call_problem(*function, syntax); !problem.empty())
      return report_error(syntax, problem);
    // A constant regular expression is compiled once, here.
    const Value* pattern = syntax.text == "matches" ? parts.terms[1]->constant() : nullptr;
    if (pattern != nullptr) {
      try {
        const Pattern compiled(to_text(*pattern, "matches()"));
        return {make_match(std::move(parts.terms[0]), compiled), Shape::other,
                match_kernel(parts.kernels[0], compiled)};
      } catch (const Error& error) {
        return report_error(syntax.parts[1], error.what());
      }
    }
    for (std::size_t i = 0; i < parts.terms.size() && function->check_constant != nullptr; ++i) {
      try {
        if (is_constant(parts.terms[i])) function->check_constant(i, *parts.terms[i]->constant());
      } catch (const Error& error) {
        return report_error(syntax.parts[i], error.what());
      }
    }
    const Shape number = number_shape(parts.shapes);
    if (parts.terms.size() > Builtin::argument_limit) {
      Parts one_list;
      one_list.add({make_list(std::move(parts.terms)), Shape::other, list_kernel(parts.kernels)});
      parts = std::move(one_list);
    }
    return {make_call(*function, std::move(parts.terms)),
            function->result == Shape::unknown ? number : function->result, call_kernel(*function, parts.kernels)};
  }

  Names* names_;
  std::vector<Local> locals_;  // one for each enclosing macro, outermost first
};

}  // namespace

const Builtin* find_function(std::string_view name) {
  static const std::vector<const Builtin*> functions = all_functions();
  const auto found = std::ranges::find(functions, name, &Builtin::name);
  return found == functions.end() ? nullptr : *found;
}

Shape shape_of(const Value& value) noexcept {
  if (is_number(value)) return is_double(value) ? Shape::real : Shape::integer;
  if (object_in<OptionalValue>(value) != nullptr) return Shape::optional;
  if (is_expression_value(value)) return Shape::time;
  return is_list(value) && std::ranges::all_of(read<List>(value), is_int) ? Shape::integers : Shape::other;
}

Compiled compile_constant(const Value& value) {
  return {make_constant(value), shape_of(value), constant_kernel(value)};
}

Compiled compile_argument(std::size_t index, Shape shape) {
  return {make_argument(index), shape, argument_kernel(index)};
}

Compiled compile(const Syntax& syntax, Names& names) { return Compiler(&names).compile(syntax); }

Compiled compile_append(const Syntax& syntax, Names& names) { return Compiler(&names).compile_append(syntax); }

Value evaluate(std::string_view text) {
  Scope scope(nullptr, nullptr, nullptr);
  return Compiler(nullptr).compile(parse(text)).term->value(scope);
}

}  // namespace cellflow::detail::cel
