// The Kernels of CEL's operators. Each handles the usual types itself, and leaves the rest to operators.hpp.
#include <algorithm>
#include <cmath>
#include <compare>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>

#include "runtime/expression/kernel.hpp"
#include "runtime/expression/operators.hpp"

namespace cellflow::detail::cel {
namespace {

using OnValues = Value (*)(const Value& left, const Value& right);

bool both_are(DatumKind kind, const Datum& left, const Datum& right) noexcept {
  return left.kind == kind && right.kind == kind;
}

bool are_like_times(const Datum& left, const Datum& right) noexcept {
  return both_are(DatumKind::timestamp, left, right) || both_are(DatumKind::time_span, left, right);
}

[[gnu::noinline]] Datum apply_to_values(OnValues operation, const Datum& left, const Datum& right, TileMemory& memory) {
  if (left.is_mark() || right.is_mark()) return Datum::unknown();
  return by_values(memory, [&] { return operation(value_of(left, memory), value_of(right, memory)); });
}

// `quick` returns unknown for the operands that it leaves to `slow`.
template <class Quick>
KernelPointer binary_kernel(const Kernels& operands, Quick quick, OnValues slow) {
  return kernel_of([first = operands[0], second = operands[1], quick, slow](TileScope& scope, Rows rows, Datum* out) {
    const Column lefts = first->evaluate(scope, rows, out);
    const Evaluated right_side(*second, scope, rows);
    const Column rights = right_side.column();
    for_each_row(rows, [&](std::size_t row) {
      const Datum result = quick(lefts[row], rights[row], scope.memory);
      out[row] = result.is_mark() ? apply_to_values(slow, lefts[row], rights[row], scope.memory) : result;
    });
  });
}

// `on_ints` returns true if there is no result.
template <class OnInts, class OnDoubles>
auto quick_arithmetic(OnInts on_ints, OnDoubles on_doubles) {
  return [on_ints, on_doubles](const Datum& left, const Datum& right, TileMemory& /*memory*/) {
    if (both_are(DatumKind::integer, left, right)) {
      std::int64_t result = 0;
      return on_ints(left.integer(), right.integer(), &result) ? Datum::unknown() : Datum::of_int(result);
    }
    if (!is_numeric(left) || !is_numeric(right)) return Datum::unknown();
    return Datum::of_real(on_doubles(real_of(left), real_of(right)));
  };
}

Datum joined_texts(std::string_view left, std::string_view right, TileMemory& memory) {
  char* const start = memory.bytes(left.size() + right.size());
  put_text_at(put_text_at(start, left), right);
  return Datum::of_text({start, left.size() + right.size()});
}

Datum joined_lists(const ListItems& left, const ListItems& right, TileMemory& memory) {
  const std::span<Datum> items = memory.datums(left.size() + right.size());
  for (std::size_t i = 0; i < left.size(); ++i) items[i] = left[i];
  for (std::size_t i = 0; i < right.size(); ++i) items[left.size() + i] = right[i];
  return Datum::pointing_at(DatumKind::list, items.data(), items.size());
}

Datum quick_add(const Datum& left, const Datum& right, TileMemory& memory) {
  if (is_numeric(left)) {
    const auto on_ints = [](std::int64_t a, std::int64_t b, std::int64_t* out) {
      return __builtin_add_overflow(a, b, out);
    };
    return quick_arithmetic(on_ints, std::plus())(left, right, memory);
  }
  if (both_are(DatumKind::text, left, right)) return joined_texts(left.text(), right.text(), memory);
  const std::optional<ListItems> first = ListItems::of(left);
  const std::optional<ListItems> second = ListItems::of(right);
  return first && second ? joined_lists(*first, *second, memory) : Datum::unknown();
}

Datum quick_modulo(const Datum& left, const Datum& right, TileMemory& /*memory*/) noexcept {
  if (!both_are(DatumKind::integer, left, right) || right.integer() <= 0) return Datum::unknown();
  return Datum::of_int(left.integer() % right.integer());
}

Datum quick_equal(const Datum& left, const Datum& right) noexcept {
  if (both_are(DatumKind::text, left, right)) return Datum::of_bool(is_same_text(left.text(), right.text()));
  if (both_are(DatumKind::integer, left, right) || both_are(DatumKind::boolean, left, right))
    return Datum::of_bool(left.bits == right.bits);
  if (is_numeric(left) && is_numeric(right)) return Datum::of_bool(real_of(left) == real_of(right));
  if (are_like_times(left, right)) return Datum::of_bool(left.bits == right.bits && left.size == right.size);
  if (left.is_mark() || right.is_mark()) return Datum::unknown();
  if (left.kind == DatumKind::null || right.kind == DatumKind::null) return Datum::of_bool(left.kind == right.kind);
  return left.kind <= DatumKind::text && right.kind <= DatumKind::text ? Datum::of_bool(false) : Datum::unknown();
}

template <bool Equal>
KernelPointer equality_kernel(const Kernels& operands) {
  const auto quick = [](const Datum& left, const Datum& right, TileMemory& /*memory*/) {
    const Datum same = quick_equal(left, right);
    return same.is_mark() ? same : Datum::of_bool(same.boolean() == Equal);
  };
  return binary_kernel(operands, quick, [](const Value& a, const Value& b) { return Value(equal(a, b) == Equal); });
}

template <class Holds>
KernelPointer order_kernel(const Kernels& operands) {
  const auto quick = [](const Datum& left, const Datum& right, TileMemory& /*memory*/) {
    if (both_are(DatumKind::integer, left, right)) return Datum::of_bool(Holds()(left.integer(), right.integer()));
    if (is_numeric(left) && is_numeric(right)) return Datum::of_bool(Holds()(real_of(left), real_of(right)));
    if (are_like_times(left, right))
      return Datum::of_bool(Holds()(std::pair(left.integer(), left.size), std::pair(right.integer(), right.size)));
    return both_are(DatumKind::text, left, right) ? Datum::of_bool(Holds()(left.text(), right.text()))
                                                  : Datum::unknown();
  };
  const auto slow = [](const Value& left, const Value& right) {
    const std::partial_ordering order = compare(left, right);
    const int sign = static_cast<int>(std::is_gt(order)) - static_cast<int>(std::is_lt(order));
    return Value(order != std::partial_ordering::unordered && Holds()(sign, 0));
  };
  return binary_kernel(operands, quick, slow);
}

Datum quick_in(const Datum& item, const Datum& container, TileMemory& memory) {
  const std::optional<ListItems> items = ListItems::of(container);
  if (!items) return item.kind == DatumKind::text ? has_key(container, item.text()) : Datum::unknown();
  if (item.is_mark()) return item;
  memory.spend(items->size());
  for (std::size_t i = 0; i < items->size(); ++i) {
    const Datum same = quick_equal(item, (*items)[i]);
    if (same.is_mark() || same.boolean()) return same;
  }
  return Datum::of_bool(false);
}

Datum quick_index(const Datum& container, const Datum& key, TileMemory& memory) {
  if (container.kind == DatumKind::optional) return chained_item(container, key, memory);
  if (key.kind == DatumKind::text) return look_up(container, key.text());
  const std::optional<ListItems> items = ListItems::of(container);
  return items && key.kind == DatumKind::integer && key.bits < items->size() ? (*items)[key.bits] : Datum::unknown();
}

Value indexed(const Value& container, const Value& key) {
  return is_optional_value(container) ? chained_item_of(container, key) : item_of(container, key);
}

// An operand that equals `decisive` decides the row, even if the other is unknown.
KernelPointer logical_kernel(const Kernels& operands, bool decisive) {
  return kernel_of([first = operands[0], second = operands[1], decisive](TileScope& scope, Rows rows, Datum* out) {
    const auto decides = [&](const Datum& test) {
      return test.kind == DatumKind::boolean && test.boolean() == decisive;
    };
    first->evaluate_into(scope, rows, out);
    RowSet undecided;
    undecided.select(rows, [&](std::size_t row) { return !decides(out[row]); });
    if (undecided.empty()) return;
    const Evaluated right_side(*second, scope, undecided);
    const Column rights = right_side.column();
    for (const TileRow row : Rows(undecided))
      out[row] =
          both_are(DatumKind::boolean, out[row], rights[row]) || decides(rights[row]) ? rights[row] : Datum::unknown();
  });
}

KernelPointer choice_kernel(const Kernels& operands) {
  return kernel_of([parts = operands](TileScope& scope, Rows rows, Datum* out) {
    const Column tests = parts[0]->evaluate(scope, rows, out);
    RowSet holding;
    RowSet failing;
    holding.select(rows,
                   [&](std::size_t row) { return tests[row].kind == DatumKind::boolean && tests[row].boolean(); });
    failing.select(rows,
                   [&](std::size_t row) { return tests[row].kind == DatumKind::boolean && !tests[row].boolean(); });
    if (Rows(holding).size() + Rows(failing).size() != rows.size()) {
      for (const TileRow row : rows) out[row] = Datum::unknown();
    }
    parts[1]->evaluate_into(scope, holding, out);
    parts[2]->evaluate_into(scope, failing, out);
  });
}

template <class Apply>
KernelPointer unary_kernel(const Kernels& operands, Apply apply) {
  return kernel_of([operand = operands[0], apply](TileScope& scope, Rows rows, Datum* out) {
    const Column values = operand->evaluate(scope, rows, out);
    for (const TileRow row : rows) out[row] = apply(values[row]);
  });
}

Datum logical_not(const Datum& test) noexcept {
  return test.kind == DatumKind::boolean ? Datum::of_bool(!test.boolean()) : Datum::unknown();
}

Datum negated(const Datum& number) noexcept {
  if (number.kind == DatumKind::real) return Datum::of_real(-number.real());
  return number.kind == DatumKind::integer && number.integer() != INT64_MIN ? Datum::of_int(-number.integer())
                                                                            : Datum::unknown();
}

// Passing a function as a template argument lets the compiler inline it into the loop over the rows.
template <auto Function>
constexpr auto inlined = [](auto&&... arguments) { return Function(arguments...); };

KernelPointer arithmetic_kernel(const std::string& symbol, const Kernels& operands) {
  using I = std::int64_t;
  if (symbol == "+") return binary_kernel(operands, inlined<quick_add>, add);
  if (symbol == "%") return binary_kernel(operands, inlined<quick_modulo>, modulo);
  if (symbol == "-") {
    const auto on_ints = [](I a, I b, I* out) { return __builtin_sub_overflow(a, b, out); };
    return binary_kernel(operands, quick_arithmetic(on_ints, std::minus()), subtract);
  }
  if (symbol == "*") {
    const auto on_ints = [](I a, I b, I* out) { return __builtin_mul_overflow(a, b, out); };
    return binary_kernel(operands, quick_arithmetic(on_ints, std::multiplies()), multiply);
  }
  if (symbol != "/") return nullptr;
  const auto on_ints = [](I a, I b, I* out) {
    if (b > 0) *out = a / b;
    return b <= 0;
  };
  return binary_kernel(operands, quick_arithmetic(on_ints, std::divides()), divide);
}

}  // namespace

KernelPointer operator_kernel(const std::string& symbol, const Kernels& operands) {
  using V = const Value&;
  if (symbol == "==") return equality_kernel<true>(operands);
  if (symbol == "!=") return equality_kernel<false>(operands);
  if (symbol == "<") return order_kernel<std::less<>>(operands);
  if (symbol == "<=") return order_kernel<std::less_equal<>>(operands);
  if (symbol == ">") return order_kernel<std::greater<>>(operands);
  if (symbol == ">=") return order_kernel<std::greater_equal<>>(operands);
  if (symbol == "in") return binary_kernel(operands, inlined<quick_in>, [](V a, V b) { return Value(contains(b, a)); });
  if (symbol == "[]") return binary_kernel(operands, inlined<quick_index>, indexed);
  if (symbol == "[?]") return binary_kernel(operands, inlined<optional_item>, optional_item_of);
  if (symbol == "||" || symbol == "&&") return logical_kernel(operands, symbol == "||");
  if (symbol == "?:") return choice_kernel(operands);
  if (symbol == "!") return unary_kernel(operands, inlined<logical_not>);
  if (symbol == "-x") return unary_kernel(operands, inlined<negated>);
  return arithmetic_kernel(symbol, operands);
}

}  // namespace cellflow::detail::cel
