// The Kernels of variables, and of lists and maps.
#include "runtime/expression/kernel.hpp"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>

#include "runtime/expression/operators.hpp"

namespace cellflow::detail::cel {
namespace {

class ConstantKernel final : public Kernel {
 public:
  explicit ConstantKernel(Value value) noexcept : value_(std::move(value)), datum_(plain_datum(value_)) {}

  Column evaluate(TileScope& /*scope*/, Rows /*rows*/, Datum* /*room*/) const override {
    return Column::repeating(datum_);
  }

 private:
  const Value value_;
  const Datum datum_;
};

class VariableKernel final : public Kernel {
 public:
  VariableKernel(bool is_local, std::size_t index) noexcept : is_local_(is_local), index_(index) {}

  Column evaluate(TileScope& scope, Rows /*rows*/, Datum* /*room*/) const override {
    return is_local_ ? scope.locals[index_] : scope.arguments[index_];
  }

 private:
  bool is_local_;
  std::size_t index_;
};

// Gives each row a list or a map of the values of `parts`, or unknown if one of them is.
void gather(const Kernels& parts, Datum::Kind kind, TileScope& scope, Rows rows, Datum* out) {
  const std::size_t size = kind == Datum::Kind::map ? parts.size() / 2 : parts.size();
  for (const TileRow row : rows) out[row] = Datum::pointing_at(kind, scope.memory.datums(parts.size()).data(), size);
  RowSet known(rows);
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const Evaluated part(*parts[i], scope, known);
    known.select(known, [&, column = part.column()](std::size_t row) {
      own_items(out[row], parts.size())[i] = column[row];
      if (column[row].is_mark()) out[row] = Datum::unknown();
      return !column[row].is_mark();
    });
  }
}

bool has_distinct_text_keys(const Datum& map) noexcept {
  const std::span<const Datum> parts = map.keys_and_values();
  for (std::size_t i = 0; i < parts.size(); i += 2) {
    if (parts[i].kind != Datum::Kind::text) return false;
    for (std::size_t earlier = 0; earlier < i; earlier += 2) {
      if (parts[earlier].text() == parts[i].text()) return false;
    }
  }
  return true;
}

[[gnu::noinline]] Datum select_in_optional(const Datum& optional, std::string_view key, bool only_test,
                                           TileMemory& memory) {
  const Datum item = chained_item(optional, Datum::of_text(key), memory);
  return only_test && !item.is_mark() ? Datum::of_bool(item.size != 0) : item;
}

}  // namespace

void Kernel::evaluate_into(TileScope& scope, Rows rows, Datum* out) const {
  if (rows.empty()) return;
  const Column results = evaluate(scope, rows, out);
  if (&results[rows[0]] == out + rows[0]) return;
  for (const TileRow row : rows) out[row] = results[row];
}

Datum look_up(const Datum& map, std::string_view key) noexcept {
  if (map.kind == Datum::Kind::map) {
    const std::span<const Datum> parts = map.keys_and_values();
    for (std::size_t i = 0; i < parts.size(); i += 2) {
      if (is_same_text(parts[i].text(), key)) return parts[i + 1];
    }
    return Datum::unknown();
  }
  if (!holds_a_map(map)) return Datum::unknown();
  const Value* const value = read<Map>(map.value()).find(key);
  return value != nullptr ? plain_datum(*value) : Datum::unknown();
}

Datum has_key(const Datum& map, std::string_view key) noexcept {
  if (!is_map_datum(map)) return Datum::unknown();
  return Datum::of_bool(!look_up(map, key).is_mark());
}

KernelPointer constant_kernel(Value value) { return std::make_shared<ConstantKernel>(std::move(value)); }
KernelPointer argument_kernel(std::size_t index) { return std::make_shared<VariableKernel>(false, index); }
KernelPointer local_kernel(std::size_t depth) { return std::make_shared<VariableKernel>(true, depth); }

KernelPointer select_kernel(KernelPointer map, std::string key, bool only_test) {
  return kernel_of([map = std::move(map), key = std::move(key), only_test](TileScope& scope, Rows rows, Datum* out) {
    const Column maps = map->evaluate(scope, rows, out);
    for (const TileRow row : rows) {
      const Datum found = only_test ? has_key(maps[row], key) : look_up(maps[row], key);
      out[row] = found.is_mark() ? select_in_optional(maps[row], key, only_test, scope.memory) : found;
    }
  });
}

KernelPointer list_kernel(Kernels items) {
  return kernel_of([items = std::move(items)](TileScope& scope, Rows rows, Datum* out) {
    gather(items, Datum::Kind::list, scope, rows, out);
  });
}

KernelPointer map_kernel(Kernels keys_and_values) {
  return kernel_of([parts = std::move(keys_and_values)](TileScope& scope, Rows rows, Datum* out) {
    scope.memory.spend(parts.size() * parts.size() * rows.size() / 8);  // Each key is compared with those before it.
    gather(parts, Datum::Kind::map, scope, rows, out);
    for (const TileRow row : rows) {
      if (!out[row].is_mark() && !has_distinct_text_keys(out[row])) out[row] = Datum::unknown();
    }
  });
}

KernelPointer condition_kernel(KernelPointer condition) {
  return kernel_of([condition = std::move(condition)](TileScope& scope, Rows rows, Datum* out) {
    const Column tests = condition->evaluate(scope, rows, out);
    for (const TileRow row : rows) out[row] = tests[row].kind == Datum::Kind::boolean ? tests[row] : Datum::unknown();
  });
}

}  // namespace cellflow::detail::cel
