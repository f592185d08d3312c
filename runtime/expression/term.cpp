#include "runtime/expression/term.hpp"

#include <algorithm>
#include <cellflow/error.hpp>
#include <compare>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "runtime/expression/operators.hpp"
#include "runtime/expression/term_parts.hpp"
#include "state/cells/labels.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail::cel {
namespace {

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

TermPointer logical(Terms& operands, bool decisive) {
  return term([left = std::move(operands[0]), right = std::move(operands[1]), decisive](Scope& scope) -> Value {
    ShortCircuit short_circuit(decisive, decisive ? "||" : "&&");
    const bool decided = short_circuit.is_decided_by(*left, scope) || short_circuit.is_decided_by(*right, scope);
    return decided ? decisive : short_circuit.undecided_result();
  });
}

// Returns the list or the string inside a Value that is its only holder.
template <class T>
T* changeable(const Value& value) noexcept {
  if (ValueAccess::tag(value) != box_tag<T>) return nullptr;
  const Box& box = *ValueAccess::box(value);
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): an OwningBox's object is not itself const
  return box.owns_object() && box.unique() ? &const_cast<T&>(read<T>(value)) : nullptr;
}

}  // namespace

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
  if (const auto* optional = object_in<OptionalValue>(value); optional != nullptr && optional->value)
    bytes += own_bytes(*optional->value);
  return bytes;
}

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
    if (only_test) {
      storage = has_field(target, key);
    } else if (is_optional_value(target)) {
      storage = chained_item_of(target, key);
    } else {
      return field_of(target, key);
    }
    return storage;
  });
}

TermPointer make_lookup(std::string name, Terms table_and_key) {
  return term([name = std::move(name), parts = std::move(table_and_key)](Scope& scope, Value& storage) -> const Value& {
    const Map& table = parts[0]->evaluate(scope, storage).as_map();
    const Value key = parts[1]->value(scope);
    if (const Value* entry = table.find(key.as_string())) return *entry;
    throw Error("the table " + name + " has no key " + short_json(key) + "; where one may be missing, write " + name +
                "[?key]");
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
  return term([call = function.call, name = function.shown_name(), arguments = std::move(arguments)](Scope& scope) {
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
  if (symbol == "[?]") return binary(operands, optional_item_of);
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
    const Value& key = parts[1]->evaluate(scope, key_storage);
    if (!is_optional_value(container)) return item_of(container, key);
    storage = chained_item_of(container, key);
    return storage;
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

TermPointer make_alternative(bool unwraps, Terms parts) {
  return term([parts = std::move(parts), unwraps](Scope& scope, Value& storage) -> const Value& {
    const Value& first = parts[0]->evaluate(scope, storage);
    const std::optional<Value>& content = to_optional(first, unwraps ? "orValue()" : "or()");
    if (content) return unwraps ? *content : first;
    const Value& second = parts[1]->evaluate(scope, storage);
    if (!unwraps) to_optional(second, "or()");
    return second;
  });
}

}  // namespace cellflow::detail::cel
