#include "runtime/expression/term.hpp"

#include <algorithm>
#include <exception>

#include "runtime/expression/operators.hpp"
#include "state/cells/labels.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail::cel {
namespace {

template <class Evaluate>
class TermOf final : public Term {
 public:
  explicit TermOf(Evaluate evaluate) : evaluate_(std::move(evaluate)) {}

  const Value& evaluate(Scope& scope, Value& room) const override {
    if constexpr (std::is_invocable_v<const Evaluate&, Scope&>) {
      return room = evaluate_(scope);
    } else {
      return evaluate_(scope, room);
    }
  }

 private:
  Evaluate evaluate_;
};

// `evaluate` is as Term's; or it takes only the Scope, and returns a new value.
template <class Evaluate>
TermPointer term(Evaluate evaluate) {
  return std::make_unique<TermOf<Evaluate>>(std::move(evaluate));
}

class Constant final : public Term {
 public:
  explicit Constant(Value value) noexcept : value_(std::move(value)) {}

  const Value& evaluate(Scope& /*scope*/, Value& /*room*/) const override { return value_; }
  const Value* constant() const noexcept override { return &value_; }

 private:
  Value value_;
};

template <class Apply>
TermPointer binary(Terms& operands, Apply apply) {
  return term([left = std::move(operands[0]), right = std::move(operands[1]), apply](Scope& scope) -> Value {
    Value left_room;
    Value right_room;
    const Value& first = left->evaluate(scope, left_room);
    return apply(first, right->evaluate(scope, right_room));
  });
}

bool test(const Term& condition, Scope& scope, std::string_view what) {
  Value room;
  return to_bool(condition.evaluate(scope, room), what);
}

// Any operand that is `decisive` decides, even if another is an error.
class Verdict {
 public:
  Verdict(bool decisive, std::string_view what) noexcept : decisive_(decisive), what_(what) {}

  bool is_decided_by(const Term& operand, Scope& scope) {
    try {
      return test(operand, scope, what_) == decisive_;
    } catch (const Error&) {
      if (!error_) error_ = std::current_exception();
      return false;
    }
  }

  bool undecided() const {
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
    Verdict verdict(decisive, decisive ? "||" : "&&");
    return verdict.is_decided_by(*left, scope) || verdict.is_decided_by(*right, scope) ? decisive : verdict.undecided();
  });
}

// Binds each item of a list, or each key of a map, for as long as `visit` returns true. Returns whether it always did.
template <class Visit>
bool for_each_item(const Term& range, Scope& scope, std::size_t depth, Visit visit) {
  constexpr std::size_t items_between_looks = 1024;
  std::size_t count = 0;
  const auto go_on_with = [&](const Value& item) {
    // Not an Error, which || and && would pass over.
    if (++count % items_between_looks == 0 && scope.context != nullptr && scope.context->stop_token().stop_requested())
      throw std::runtime_error("stopped");
    scope.locals[depth] = &item;
    return visit(item);
  };
  Value room;
  const Value& items = range.evaluate(scope, room);
  if (is_list(items)) return std::ranges::all_of(read<List>(items), go_on_with);
  if (!is_map(items)) needs("a macro", "a list or a map", items);
  return std::ranges::all_of(read<Map>(items), [&](const Map::Entry& entry) { return go_on_with(Value(entry.first)); });
}

}  // namespace

TermPointer make_constant(Value value) { return std::make_unique<Constant>(std::move(value)); }

TermPointer make_argument(std::size_t index) {
  return term(
      [index](Scope& scope, Value& /*room*/) -> const Value& { return scope.arguments[index].in(scope.levels); });
}

TermPointer make_local(std::size_t depth) {
  return term([depth](Scope& scope, Value& /*room*/) -> const Value& { return *scope.locals[depth]; });
}

TermPointer make_error(std::string message) {
  return term([message = std::move(message)](Scope& /*scope*/) -> Value { throw Error(message); });
}

// What is borrowed from a value in `room` stays there with it.
TermPointer make_select(TermPointer map, std::string key, bool only_test) {
  return term([map = std::move(map), key = std::move(key), only_test](Scope& scope, Value& room) -> const Value& {
    const Value& target = map->evaluate(scope, room);
    if (!only_test) return field_of(target, key);
    if (!is_map(target)) needs("has()", "a map", target);
    return room = read<Map>(target).find(key) != nullptr;
  });
}

TermPointer make_list(Terms items) {
  return term([items = std::move(items)](Scope& scope) -> Value {
    List list;
    list.reserve(items.size());
    for (const TermPointer& item : items) list.push_back(item->value(scope));
    return list;
  });
}

TermPointer make_map(Terms keys_and_values) {
  return term([parts = std::move(keys_and_values)](Scope& scope) -> Value {
    Map map;
    for (std::size_t i = 0; i < parts.size(); i += 2) {
      Value room;
      const std::string_view key = to_text(parts[i]->evaluate(scope, room), "a map's key");
      if (map.find(key) != nullptr) throw Error("the key " + in_quotes(key) + " is repeated");
      // Only where it is written so: a key that comes from data is data.
      if (key == tags_key && parts[i]->constant() != nullptr && scope.context != nullptr) {
        for (const std::string& tag : Labels::parse_tags(parts[i + 1]->value(scope))) scope.context->add_tag(tag);
      } else {
        map.set(std::string(key), parts[i + 1]->value(scope));
      }
    }
    return map;
  });
}

TermPointer make_call(const Builtin& function, Terms arguments) {
  return term(
      [call = function.call, name = std::string(function.name) + "()", arguments = std::move(arguments)](Scope& scope) {
        std::array<Value, Builtin::most_arguments> rooms;
        std::array<const Value*, Builtin::most_arguments> values{};
        for (std::size_t i = 0; i < arguments.size(); ++i) values[i] = &arguments[i]->evaluate(scope, rooms[i]);
        return call({name, std::span(values).first(arguments.size())});
      });
}

TermPointer make_match(TermPointer text, Pattern pattern) {
  return term([text = std::move(text), pattern = std::move(pattern)](Scope& scope) -> Value {
    Value room;
    return pattern.is_in(to_text(text->evaluate(scope, room), "matches()"));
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
    return term([operand = std::move(operands[0])](Scope& scope) -> Value { return !test(*operand, scope, "!"); });
  if (symbol == "-x")
    return term([operand = std::move(operands[0])](Scope& scope) { return negate(operand->value(scope)); });
  if (symbol == "?:") {
    return term([parts = std::move(operands)](Scope& scope, Value& room) -> V {
      return parts[test(*parts[0], scope, "?") ? 1 : 2]->evaluate(scope, room);
    });
  }
  if (symbol != "[]") return nullptr;
  return term([parts = std::move(operands)](Scope& scope, Value& room) -> V {
    const Value& container = parts[0]->evaluate(scope, room);
    Value key_room;
    return item_of(container, parts[1]->evaluate(scope, key_room));
  });
}

TermPointer make_macro(const std::string& name, std::size_t depth, Terms parts) {
  std::string what = name + "()";
  if (name == "all" || name == "exists") {
    return term([parts = std::move(parts), depth, what, decisive = name == "exists"](Scope& scope) -> Value {
      Verdict verdict(decisive, what);
      const auto undecided = [&](const Value& /*item*/) { return !verdict.is_decided_by(*parts[1], scope); };
      return for_each_item(*parts[0], scope, depth, undecided) ? verdict.undecided() : decisive;
    });
  }
  const bool tests = name != "map" || parts.size() == 3;
  return term([parts = std::move(parts), depth, what, tests, maps = name == "map",
               counts = name == "exists_one"](Scope& scope) {
    List kept;
    for_each_item(*parts[0], scope, depth, [&](const Value& item) {
      if (!tests || test(*parts[1], scope, what)) kept.push_back(maps ? parts.back()->value(scope) : item);
      return true;
    });
    return counts ? Value(kept.size() == 1) : Value(std::move(kept));
  });
}

}  // namespace cellflow::detail::cel
