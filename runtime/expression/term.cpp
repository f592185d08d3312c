#include "runtime/expression/term.hpp"

#include <algorithm>
#include <cellflow/error.hpp>
#include <compare>
#include <exception>
#include <span>
#include <stdexcept>
#include <string_view>
#include <type_traits>
#include <utility>

#include "runtime/expression/operators.hpp"
#include "state/cells/labels.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail::cel {
namespace {

// A Term that is implemented by a lambda. See term().
template <class Evaluate>
class LambdaTerm final : public Term {
 public:
  explicit LambdaTerm(Evaluate evaluate) : evaluate_(std::move(evaluate)) {}

  const Value& evaluate(Scope& scope, Value& storage) const override {
    if constexpr (std::is_invocable_v<const Evaluate&, Scope&>) {
      storage = evaluate_(scope);
      return storage;
    } else {
      return evaluate_(scope, storage);
    }
  }

 private:
  Evaluate evaluate_;
};

// Makes a Term from a lambda. The lambda either has the signature of Term::evaluate(), or takes only the Scope and
// returns a new Value.
template <class Evaluate>
TermPointer term(Evaluate evaluate) {
  return std::make_unique<LambdaTerm<Evaluate>>(std::move(evaluate));
}

class Constant final : public Term {
 public:
  explicit Constant(Value value) noexcept : value_(std::move(value)) {}

  const Value& evaluate(Scope& /*scope*/, Value& /*storage*/) const override { return value_; }
  const Value* constant() const noexcept override { return &value_; }

 private:
  Value value_;
};

template <class Apply>
TermPointer binary(Terms& operands, Apply apply) {
  return term([left = std::move(operands[0]), right = std::move(operands[1]), apply](Scope& scope) -> Value {
    Value left_storage;
    Value right_storage;
    const Value& first = left->evaluate(scope, left_storage);
    return apply(first, right->evaluate(scope, right_storage));
  });
}

bool evaluate_condition(const Term& condition, Scope& scope, std::string_view what) {
  Value storage;
  return to_bool(condition.evaluate(scope, storage), what);
}

// Combines the operands of ||, &&, exists() or all(). An operand that equals `decisive` (true for ||, false for &&)
// decides the result, even if another operand fails. So the first error is kept, and thrown only if no operand decides.
class ShortCircuit {
 public:
  ShortCircuit(bool decisive, std::string_view what) noexcept : decisive_(decisive), what_(what) {}

  bool is_decided_by(const Term& operand, Scope& scope) {
    try {
      return evaluate_condition(operand, scope, what_) == decisive_;
    } catch (const Error&) {
      if (!error_) error_ = std::current_exception();
      return false;
    }
  }

  // Returns the result for the case that no operand was decisive, or throws the first error.
  bool undecided_result() const {
    if (error_) std::rethrow_exception(error_);
    return !decisive_;
  }

 private:
  bool decisive_;
  std::string_view what_;
  std::exception_ptr error_;
};

TermPointer logical(Terms& operands, bool decisive) {
  return term([left = std::move(operands[0]), right = std::move(operands[1]), decisive](Scope& scope) -> Value {
    ShortCircuit short_circuit(decisive, decisive ? "||" : "&&");
    const bool decided = short_circuit.is_decided_by(*left, scope) || short_circuit.is_decided_by(*right, scope);
    return decided ? decisive : short_circuit.undecided_result();
  });
}

// Returns the memory that would be freed with the value.
std::size_t own_bytes(const Value& value) noexcept {
  if (!ValueAccess::boxed(value) || !ValueAccess::box(value)->unique()) return sizeof(Value);
  std::size_t bytes = 4 * sizeof(Value);
  if (is_string(value)) bytes += value.as_string().size();
  if (is_list(value)) {
    for (const Value& item : read<List>(value)) bytes += own_bytes(item);
  }
  if (is_map(value)) {
    for (const auto& [key, item] : read<Map>(value)) bytes += sizeof(std::string) + key.size() + own_bytes(item);
  }
  return bytes;
}

// Counts the items of a list or a map against the evaluation's budget, for as long as it is being built. Once it is
// finished, it counts as an item of whatever holds it.
class HeldItems {
 public:
  explicit HeldItems(Scope& scope) noexcept : scope_(scope), held_before_(scope.bytes_held) {}
  HeldItems(const HeldItems&) = delete;
  HeldItems& operator=(const HeldItems&) = delete;
  ~HeldItems() { scope_.bytes_held = held_before_; }

  Value add(Value item) {
    constexpr std::size_t most_bytes = std::size_t{512} << 20U;
    scope_.bytes_held += own_bytes(item);
    if (scope_.bytes_held > most_bytes) throw Error("the expression needs more than 512 MiB of memory");
    return item;
  }

 private:
  Scope& scope_;
  std::size_t held_before_;
};

// Returns the list or the string inside a Value that is its only holder.
template <class T>
T* changeable(const Value& value) noexcept {
  if (ValueAccess::tag(value) != box_tag<T>) return nullptr;
  const Box& box = *ValueAccess::box(value);
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): an OwningBox's object is not itself const
  return box.owns_object() && box.unique() ? &const_cast<T&>(read<T>(value)) : nullptr;
}

// Binds the macro variable at `depth` to each item of a list, or each key of a map, and calls `visit`. Stops as soon as
// `visit` returns false. Returns whether every call returned true.
template <class Visit>
bool for_each_item(const Term& range, Scope& scope, std::size_t depth, Visit visit) {
  constexpr std::size_t items_between_stop_checks = 16;
  const auto visit_item = [&](const Value& item) {
    ++scope.items_visited;
    // The exception is not an Error, because || and && can ignore an operand's Error.
    if (scope.items_visited % items_between_stop_checks == 0 && scope.context != nullptr &&
        scope.context->stop_token().stop_requested())
      throw std::runtime_error("stopped");
    scope.locals[depth] = &item;
    return visit(item);
  };
  Value storage;
  const Value& items = range.evaluate(scope, storage);
  if (is_list(items)) return std::ranges::all_of(read<List>(items), visit_item);
  if (!is_map(items)) needs("a macro", "a list or a map", items);
  return std::ranges::all_of(read<Map>(items), [&](const Map::Entry& entry) { return visit_item(Value(entry.first)); });
}

}  // namespace

TermPointer make_constant(Value value) { return std::make_unique<Constant>(std::move(value)); }

TermPointer make_argument(std::size_t index) {
  return term(
      [index](Scope& scope, Value& /*storage*/) -> const Value& { return scope.arguments[index].in(scope.levels); });
}

TermPointer make_local(std::size_t depth) {
  return term([depth](Scope& scope, Value& /*storage*/) -> const Value& { return *scope.locals[depth]; });
}

TermPointer make_extra(std::size_t index) {
  return term([index](Scope& scope, Value& /*storage*/) -> const Value& { return scope.extras[index]; });
}

TermPointer make_error(std::string message) {
  return term([message = std::move(message)](Scope& /*scope*/) -> Value { throw Error(message); });
}

// If the map is a new value, it stays in `storage`, which keeps the returned reference to its field valid.
TermPointer make_select(TermPointer map, std::string key, bool only_test) {
  return term([map = std::move(map), key = std::move(key), only_test](Scope& scope, Value& storage) -> const Value& {
    const Value& target = map->evaluate(scope, storage);
    if (!only_test) return field_of(target, key);
    if (!is_map(target)) needs("has()", "a map", target);
    storage = read<Map>(target).find(key) != nullptr;
    return storage;
  });
}

TermPointer make_list(Terms items) {
  return term([items = std::move(items)](Scope& scope) -> Value {
    List list;
    list.reserve(items.size());
    HeldItems held(scope);
    for (const TermPointer& item : items) list.push_back(held.add(item->value(scope)));
    return list;
  });
}

TermPointer make_map(Terms keys_and_values) {
  return term([parts = std::move(keys_and_values)](Scope& scope) -> Value {
    Map map;
    HeldItems held(scope);
    for (std::size_t i = 0; i < parts.size(); i += 2) {
      Value storage;
      const std::string_view key = to_text(parts[i]->evaluate(scope, storage), "a map's key");
      if (map.find(key) != nullptr) throw Error("the key " + in_quotes(key) + " is repeated");
      // Only a constant "$tags" key adds tags. The same key is an ordinary one if it comes from the data.
      if (key == tags_key && parts[i]->constant() != nullptr && scope.context != nullptr) {
        for (const std::string& tag : Labels::parse_tags(parts[i + 1]->value(scope))) scope.context->add_tag(tag);
      } else {
        map.set(std::string(key), held.add(parts[i + 1]->value(scope)));
      }
    }
    return map;
  });
}

TermPointer make_call(const Builtin& function, Terms arguments) {
  return term(
      [call = function.call, name = std::string(function.name) + "()", arguments = std::move(arguments)](Scope& scope) {
        std::array<Value, Builtin::argument_limit> storage;
        std::array<const Value*, Builtin::argument_limit> values{};
        for (std::size_t i = 0; i < arguments.size(); ++i) values[i] = &arguments[i]->evaluate(scope, storage[i]);
        return call({name, std::span(values).first(arguments.size())});
      });
}

TermPointer make_match(TermPointer text, Pattern pattern) {
  return term([text = std::move(text), pattern = std::move(pattern)](Scope& scope) -> Value {
    Value storage;
    return pattern.matches(to_text(text->evaluate(scope, storage), "matches()"));
  });
}

TermPointer make_operator(const std::string& symbol, Terms& operands) {
  using V = const Value&;
  if (symbol == "+") return binary(operands, add);
  if (symbol == "-") return binary(operands, subtract);
  if (symbol == "*") return binary(operands, multiply);
  if (symbol == "/") return binary(operands, divide);
  if (symbol == "%") return binary(operands, modulo);
  if (symbol == "==") return binary(operands, equal);
  if (symbol == "!=") return binary(operands, [](V a, V b) { return !equal(a, b); });
  if (symbol == "<") return binary(operands, [](V a, V b) { return std::is_lt(compare(a, b)); });
  if (symbol == "<=") return binary(operands, [](V a, V b) { return std::is_lteq(compare(a, b)); });
  if (symbol == ">") return binary(operands, [](V a, V b) { return std::is_gt(compare(a, b)); });
  if (symbol == ">=") return binary(operands, [](V a, V b) { return std::is_gteq(compare(a, b)); });
  if (symbol == "in") return binary(operands, [](V a, V b) { return contains(b, a); });
  if (symbol == "||" || symbol == "&&") return logical(operands, symbol == "||");
  if (symbol == "!")
    return term([operand = std::move(operands[0])](Scope& scope) -> Value {
      return !evaluate_condition(*operand, scope, "!");
    });
  if (symbol == "-x")
    return term([operand = std::move(operands[0])](Scope& scope) { return negate(operand->value(scope)); });
  if (symbol == "?:") {
    return term([parts = std::move(operands)](Scope& scope, Value& storage) -> V {
      return parts[evaluate_condition(*parts[0], scope, "?") ? 1 : 2]->evaluate(scope, storage);
    });
  }
  if (symbol != "[]") return nullptr;
  return term([parts = std::move(operands)](Scope& scope, Value& storage) -> V {
    const Value& container = parts[0]->evaluate(scope, storage);
    Value key_storage;
    return item_of(container, parts[1]->evaluate(scope, key_storage));
  });
}

TermPointer make_append(Terms& operands) {
  return term([left = std::move(operands[0]), right = std::move(operands[1])](Scope& scope) -> Value {
    Value storage;
    const Value& start = left->evaluate(scope, storage);
    const Value more = right->value(scope);  // This is a copy, since it may be the left operand or a part of it.
    if (List* const list = is_list(more) ? changeable<List>(start) : nullptr) {
      check_list_size(list->size() + read<List>(more).size());
      list->insert(list->end(), read<List>(more).begin(), read<List>(more).end());
      return start;
    }
    if (std::string* const text = is_string(more) ? changeable<std::string>(start) : nullptr) {
      check_text_size(text->size() + more.as_string().size());
      text->append(more.as_string());
      return start;
    }
    return add(start, more);
  });
}

TermPointer make_macro(const std::string& name, std::size_t depth, Terms parts) {
  std::string what = name + "()";
  if (name == "all" || name == "exists") {
    return term([parts = std::move(parts), depth, what, decisive = name == "exists"](Scope& scope) -> Value {
      ShortCircuit short_circuit(decisive, what);
      const auto undecided = [&](const Value& /*item*/) { return !short_circuit.is_decided_by(*parts[1], scope); };
      const bool none_decided = for_each_item(*parts[0], scope, depth, undecided);
      return none_decided ? short_circuit.undecided_result() : decisive;
    });
  }
  // The remaining macros are filter(x, condition), exists_one(x, condition), map(x, value) and
  // map(x, condition, value).
  const bool has_condition = name != "map" || parts.size() == 3;
  return term([parts = std::move(parts), depth, what, has_condition, transforms = name == "map",
               wants_one = name == "exists_one"](Scope& scope) {
    List results;
    HeldItems held(scope);
    for_each_item(*parts[0], scope, depth, [&](const Value& item) {
      if (!has_condition || evaluate_condition(*parts[1], scope, what))
        results.push_back(held.add(transforms ? parts.back()->value(scope) : item));
      return true;
    });
    return wants_one ? Value(results.size() == 1) : Value(std::move(results));
  });
}

}  // namespace cellflow::detail::cel
