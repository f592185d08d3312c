#include "runtime/expression/macro_syntax.hpp"

#include <algorithm>
#include <array>
#include <string>

namespace cellflow::detail::cel {
namespace {

// How a macro is written. Its last argument is its body, and some may have a condition before that.
struct MacroForm {
  std::string_view name;
  std::size_t least_variables;
  std::size_t most_variables;
  bool takes_condition;
};

constexpr std::array macro_forms{
    MacroForm{"all", 1, 2, false},
    MacroForm{"exists", 1, 2, false},
    MacroForm{"exists_one", 1, 2, false},
    MacroForm{"existsOne", 1, 2, false},
    MacroForm{"filter", 1, 1, false},
    MacroForm{"map", 1, 1, true},
    MacroForm{"transformList", 2, 2, true},
    MacroForm{"transformMap", 2, 2, true},
    MacroForm{"transformMapEntry", 2, 2, true},
    MacroForm{"sortBy", 1, 1, false},
    MacroForm{"optMap", 1, 1, false},
    MacroForm{"optFlatMap", 1, 1, false},
};

[[noreturn]] void throw_misused(const Syntax& call, const MacroForm& form) {
  const std::string& name = call.text;
  if (form.least_variables == 2)
    throw SourceError(call.offset, name + "() takes two names and an expression, as in xs." + name + "(k, v, v + 1)");
  throw SourceError(call.offset, name + "() takes a name and an expression, as in xs." + name + "(x, x > 0)");
}

// Moves the names that follow the call's target into its variables.
void take_variables(Syntax& call, const MacroForm& form) {
  if (call.parts.size() < form.least_variables + 2) throw_misused(call, form);
  const std::size_t count = std::min(call.parts.size() - 2, form.most_variables);
  if (call.parts.size() > count + (form.takes_condition ? 3 : 2)) throw_misused(call, form);
  for (std::size_t i = 0; i < count; ++i) {
    if (call.parts[1].kind != Syntax::Kind::name) throw_misused(call, form);
    call.variables.push_back(call.parts[1].text);
    call.parts.erase(call.parts.begin() + 1);
  }
  if (count == 2 && call.variables[0] == call.variables[1])
    throw SourceError(call.offset, "the two variables of " + call.text + "() need different names");
}

Syntax call_of(std::string_view function, Syntax argument) {
  const std::size_t offset = argument.offset;
  return make_syntax(Syntax::Kind::call, offset, function, parts_of(std::move(argument)));
}

}  // namespace

void throw_too_deep(std::size_t offset) {
  throw SourceError(offset, "the expression is nested more than " + std::to_string(deepest_expression) +
                                " deep; split it into nodes");
}

Syntax make_syntax(Syntax::Kind kind, std::size_t offset, std::string_view text, std::vector<Syntax> parts) {
  Syntax made{.kind = kind, .offset = offset, .text = std::string(text), .parts = std::move(parts)};
  for (const Syntax& part : made.parts) made.depth = std::max(made.depth, part.depth + 1);
  if (made.depth > deepest_expression) throw_too_deep(offset);
  return made;
}

Syntax expand_macro(Syntax call) {
  const auto* const form = std::ranges::find(macro_forms, call.text, &MacroForm::name);
  if (form == macro_forms.end()) return call;
  take_variables(call, *form);
  const std::string_view name = form->name;
  Syntax& body = call.parts.back();
  Syntax variable = make_syntax(Syntax::Kind::name, call.offset, call.variables[0], {});
  const bool pairs_up = name == "transformMap" || name == "sortBy";
  const bool is_of_optional = name == "optMap" || name == "optFlatMap";
  if (pairs_up) body = make_syntax(Syntax::Kind::list, call.offset, {}, parts_of(std::move(variable), std::move(body)));
  if (name == "optMap") body = call_of("optional.of", std::move(body));
  if (is_of_optional) call.parts[0] = call_of("@optMap", std::move(call.parts[0]));
  Syntax macro = make_syntax(Syntax::Kind::macro, call.offset, name, std::move(call.parts));
  macro.variables = std::move(call.variables);
  if (is_of_optional) return call_of("@optFlatMap", std::move(macro));
  if (pairs_up || name == "transformMapEntry") return call_of('@' + std::string(name), std::move(macro));
  return macro;
}

Syntax expand_bind(Syntax call) {
  if (call.parts.size() != 3 || call.parts[0].kind != Syntax::Kind::name)
    throw SourceError(call.offset, "cel.bind() takes a name, its value and an expression, as in cel.bind(x, 2, x * x)");
  call.kind = Syntax::Kind::bind;
  call.variables = {call.parts[0].text};
  call.parts.erase(call.parts.begin());
  return call;
}

}  // namespace cellflow::detail::cel
