// The Terms that bind names: the macros, and cel.bind().
#include <algorithm>
#include <cellflow/error.hpp>
#include <exception>
#include <stdexcept>
#include <utility>

#include "runtime/expression/operators.hpp"
#include "runtime/expression/term.hpp"
#include "runtime/expression/term_parts.hpp"

namespace cellflow::detail::cel {
namespace {

// Binds the macro's variables to each item of a list or a map, and calls `visit` with the first variable's value. Stops
// as soon as `visit` returns false. Returns whether every call returned true.
template <class Visit>
bool for_each_item(const Term& range, Scope& scope, const Macro& macro, Visit visit) {
  constexpr std::size_t items_between_stop_checks = 16;
  const auto visit_item = [&](const Value& first, const Value& second) {
    ++scope.items_visited;
    // The exception is not an Error, because || and && can ignore an operand's Error.
    if (scope.items_visited % items_between_stop_checks == 0 && scope.context != nullptr &&
        scope.context->stop_token().stop_requested())
      throw std::runtime_error("stopped");
    scope.locals[macro.depth] = &first;
    if (macro.has_two_variables) scope.locals[macro.depth + 1] = &second;
    return visit(first);
  };
  Value storage;
  const Value& items = range.evaluate(scope, storage);
  if (is_list(items)) {
    const List& list = read<List>(items);
    return std::ranges::all_of(list, [&](const Value& item) {
      return macro.has_two_variables ? visit_item(&item - list.data(), item) : visit_item(item, item);
    });
  }
  if (!is_map(items)) needs("a macro", "a list or a map", items);
  return std::ranges::all_of(read<Map>(items),
                             [&](const Map::Entry& entry) { return visit_item(entry.first, entry.second); });
}

Macro::Kind macro_kind(const std::string& name) noexcept {
  if (name == "all") return Macro::Kind::all;
  if (name == "exists") return Macro::Kind::exists;
  if (name == "exists_one" || name == "existsOne") return Macro::Kind::exists_one;
  return name == "filter" ? Macro::Kind::filter : Macro::Kind::map;
}

}  // namespace

Macro Macro::of(const Syntax& syntax, std::size_t depth) {
  const Kind kind = macro_kind(syntax.text);
  return {.kind = kind,
          .what = syntax.text + "()",
          .has_condition = kind != Kind::map || syntax.parts.size() == 3,
          .depth = depth,
          .has_two_variables = syntax.variables.size() == 2};
}

TermPointer make_macro(const Macro& macro, Terms parts) {
  if (macro.kind == Macro::Kind::all || macro.kind == Macro::Kind::exists) {
    return term([parts = std::move(parts), macro](Scope& scope) -> Value {
      const bool decisive = macro.kind == Macro::Kind::exists;
      ShortCircuit short_circuit(decisive, macro.what);
      const auto undecided = [&](const Value& /*item*/) { return !short_circuit.is_decided_by(*parts[1], scope); };
      const bool none_decided = for_each_item(*parts[0], scope, macro, undecided);
      return none_decided ? short_circuit.undecided_result() : decisive;
    });
  }
  return term([parts = std::move(parts), macro](Scope& scope) {
    List results;
    HeldItems held(scope);
    for_each_item(*parts[0], scope, macro, [&](const Value& item) {
      if (!macro.has_condition || evaluate_condition(*parts[1], scope, macro.what))
        results.push_back(held.add(macro.kind == Macro::Kind::map ? parts.back()->value(scope) : item));
      return true;
    });
    return macro.kind == Macro::Kind::exists_one ? Value(results.size() == 1) : Value(std::move(results));
  });
}

TermPointer make_bind(std::size_t depth, Terms parts) {
  return term([parts = std::move(parts), depth](Scope& scope) {
    Value storage;
    std::exception_ptr error;
    const Value* bound = nullptr;
    try {
      bound = &parts[0]->evaluate(scope, storage);
    } catch (const Error&) {
      error = std::current_exception();
    }
    scope.locals[depth] = bound;
    scope.bind_errors[depth] = &error;
    return parts[1]->value(scope);
  });
}

TermPointer make_bound_local(std::size_t depth) {
  return term([depth](Scope& scope, Value& /*storage*/) -> const Value& {
    if (scope.locals[depth] == nullptr) std::rethrow_exception(*scope.bind_errors[depth]);
    return *scope.locals[depth];
  });
}

}  // namespace cellflow::detail::cel
