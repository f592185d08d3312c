// The Kernels of variables, of lists and maps, and of macros.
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

bool holds_a_map(const Datum& datum) noexcept { return datum.kind == Datum::Kind::value && is_map(datum.value()); }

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

// Returns a map's keys as a list. Any other Datum is returned as it is.
Datum keys_if_map(const Datum& range, TileMemory& memory) {
  if (range.kind != Datum::Kind::map && !holds_a_map(range)) return range;
  const std::span<Datum> keys = memory.datums(holds_a_map(range) ? read<Map>(range.value()).size() : range.size);
  if (holds_a_map(range)) {
    std::ranges::transform(read<Map>(range.value()), keys.begin(),
                           [](const Map::Entry& entry) { return Datum::of_text(entry.first); });
  } else {
    for (std::size_t i = 0; i < keys.size(); ++i) keys[i] = range.keys_and_values()[2 * i];
  }
  return Datum::pointing_at(Datum::Kind::list, keys.data(), keys.size());
}

// Steps through the items of a macro's range in rounds: round k binds item k in every row that has one.
class MacroRounds {
 public:
  // A row whose range is no list or map gets unknown in `out`, and is not among the active rows.
  MacroRounds(const Kernel& range, std::size_t depth, TileScope& scope, Rows rows, Datum* out)
      : scope_(scope), depth_(depth), lists_(scope.memory), items_(scope.memory) {
    Datum* const lists = lists_.rows();
    range.evaluate_into(scope, rows, lists);
    active.select(rows, [&](std::size_t row) {
      lists[row] = keys_if_map(lists[row], scope.memory);
      const bool is_list = ListItems::of(lists[row]).has_value();
      if (!is_list) out[row] = Datum::unknown();
      return is_list;
    });
  }

  std::size_t size(std::size_t row) const noexcept { return list(row).size(); }
  const Datum& item(std::size_t row) const noexcept { return items_.rows()[row]; }

  // Starts the next round. Returns false if no active row has another item.
  bool next() {
    constexpr std::size_t work_of_round = 128;
    constexpr std::size_t work_of_item = 16;
    active.select(active, [&](std::size_t row) { return round_ < size(row); });
    scope_.memory.spend(work_of_round + (work_of_item * Rows(active).size()));
    for (const TileRow row : Rows(active)) items_.rows()[row] = list(row)[round_];
    scope_.locals[depth_] = Column(items_.rows());
    ++round_;
    return !active.empty();
  }

  RowSet active;

 private:
  ListItems list(std::size_t row) const noexcept { return ListItems::of(lists_.rows()[row]).value_or(ListItems()); }

  TileScope& scope_;
  const std::size_t depth_;
  const TileMemory::Scratch lists_;
  const TileMemory::Scratch items_;
  std::size_t round_ = 0;
};

// all() and exists(). An item whose test equals `decisive` decides the row, even if another item's test is unknown.
KernelPointer quantifier_kernel(std::size_t depth, Kernels parts, bool decisive) {
  return kernel_of([parts = std::move(parts), depth, decisive](TileScope& scope, Rows rows, Datum* out) {
    MacroRounds rounds(*parts[0], depth, scope, rows, out);
    for (const TileRow row : Rows(rounds.active)) out[row] = Datum::of_bool(!decisive);
    while (rounds.next()) {
      const Evaluated tests(*parts[1], scope, rounds.active);
      rounds.active.select(rounds.active, [&, column = tests.column()](std::size_t row) {
        const bool is_bool = column[row].kind == Datum::Kind::boolean;
        const bool decides = is_bool && column[row].boolean() == decisive;
        if (decides) out[row] = column[row];
        if (!is_bool) out[row] = Datum::unknown();
        return !decides;
      });
    }
  });
}

// filter() and map(). `test` and `transform` may each be null.
void collect_items(MacroRounds& rounds, const Kernel* test, const Kernel* transform, TileScope& scope, Datum* out) {
  for (const TileRow row : Rows(rounds.active))
    out[row] = Datum::pointing_at(Datum::Kind::list, scope.memory.datums(rounds.size(row)).data(), 0);
  const auto append = [&](std::size_t row, const Datum& item) {
    own_items(out[row], out[row].size + 1).back() = item;
    ++out[row].size;
    if (item.is_mark()) out[row] = Datum::unknown();
  };
  while (rounds.next()) {
    RowSet taken(rounds.active);
    if (test != nullptr) {
      const Evaluated tests(*test, scope, taken);
      taken.select(taken, [&, column = tests.column()](std::size_t row) {
        if (column[row].kind != Datum::Kind::boolean) out[row] = Datum::unknown();
        return column[row].kind == Datum::Kind::boolean && column[row].boolean();
      });
    }
    if (transform != nullptr) {
      const Evaluated results(*transform, scope, taken);
      for (const TileRow row : Rows(taken)) append(row, results.column()[row]);
    } else {
      for (const TileRow row : Rows(taken)) append(row, rounds.item(row));
    }
    rounds.active.select(rounds.active, [&](std::size_t row) { return !out[row].is_mark(); });
  }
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
  const Value* const value = holds_a_map(map) ? read<Map>(map.value()).find(key) : nullptr;
  return value != nullptr ? plain_datum(*value) : Datum::unknown();
}

Datum has_key(const Datum& map, std::string_view key) noexcept {
  if (map.kind != Datum::Kind::map && !holds_a_map(map)) return Datum::unknown();
  return Datum::of_bool(!look_up(map, key).is_mark());
}

KernelPointer constant_kernel(Value value) { return std::make_shared<ConstantKernel>(std::move(value)); }
KernelPointer argument_kernel(std::size_t index) { return std::make_shared<VariableKernel>(false, index); }
KernelPointer local_kernel(std::size_t depth) { return std::make_shared<VariableKernel>(true, depth); }

KernelPointer select_kernel(KernelPointer map, std::string key, bool only_test) {
  return kernel_of([map = std::move(map), key = std::move(key), only_test](TileScope& scope, Rows rows, Datum* out) {
    const Column maps = map->evaluate(scope, rows, out);
    for (const TileRow row : rows) out[row] = only_test ? has_key(maps[row], key) : look_up(maps[row], key);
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

KernelPointer macro_kernel(const std::string& name, std::size_t depth, Kernels parts) {
  if (name == "all" || name == "exists") return quantifier_kernel(depth, std::move(parts), name == "exists");
  const Kernel* const test = name != "map" || parts.size() == 3 ? parts[1].get() : nullptr;
  const Kernel* const transform = name == "map" ? parts.back().get() : nullptr;
  const bool wants_one = name == "exists_one";
  return kernel_of(
      [parts = std::move(parts), depth, test, transform, wants_one](TileScope& scope, Rows rows, Datum* out) {
        MacroRounds rounds(*parts[0], depth, scope, rows, out);
        collect_items(rounds, test, transform, scope, out);
        if (!wants_one) return;
        for (const TileRow row : rows) {
          if (!out[row].is_mark()) out[row] = Datum::of_bool(out[row].size == 1);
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
