// The Kernels that bind names: the macros, and cel.bind().
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "runtime/expression/kernel.hpp"

namespace cellflow::detail::cel {
namespace {

// Returns a map's keys as a list. Any other Datum is returned as it is.
Datum keys_if_map(const Datum& range, TileMemory& memory) {
  const std::optional<MapEntries> entries = MapEntries::of(range);
  if (!entries) return range;
  const std::span<Datum> keys = memory.datums(entries->size());
  for (std::size_t i = 0; i < keys.size(); ++i) keys[i] = Datum::of_text(entries->key(i));
  return Datum::pointing_at(Datum::Kind::list, keys.data(), keys.size());
}

// Steps through the items of a macro's range in rounds: round k binds item k in every row that has one.
class MacroRounds {
 public:
  // A row whose range is no list or map gets unknown in `out`, and is not among the active rows.
  MacroRounds(const Kernel& range, const Macro& macro, TileScope& scope, Rows rows, Datum* out)
      : scope_(scope), macro_(macro), lists_(scope.memory), items_(scope.memory) {
    if (macro.has_two_variables) {
      ranges_.emplace(scope.memory);
      second_items_.emplace(scope.memory);
    }
    Datum* const lists = lists_.rows();
    range.evaluate_into(scope, rows, lists);
    active.select(rows, [&](std::size_t row) {
      if (ranges_) ranges_->rows()[row] = lists[row];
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
    scope_.locals[macro_.depth] = Column(items_.rows());
    if (ranges_ && second_items_) bind_two_variables(ranges_->rows(), second_items_->rows());
    ++round_;
    return !active.empty();
  }

  RowSet active;

 private:
  ListItems list(std::size_t row) const noexcept { return ListItems::of(lists_.rows()[row]).value_or(ListItems()); }

  void bind_two_variables(const Datum* ranges, Datum* seconds) noexcept {
    Datum* const firsts = items_.rows();
    for (const TileRow row : Rows(active)) {
      const std::optional<MapEntries> entries = MapEntries::of(ranges[row]);
      seconds[row] = entries ? entries->item(round_) : firsts[row];
      if (!entries) firsts[row] = Datum::of_int(static_cast<std::int64_t>(round_));
    }
    scope_.locals[macro_.depth + 1] = Column(seconds);
  }

  TileScope& scope_;
  const Macro& macro_;
  const TileMemory::Scratch lists_;
  const TileMemory::Scratch items_;
  std::optional<TileMemory::Scratch> ranges_;  // These two are there only for a macro of two variables.
  std::optional<TileMemory::Scratch> second_items_;
  std::size_t round_ = 0;
};

// all() and exists(). An item whose test equals `decisive` decides the row, even if another item's test is unknown.
KernelPointer quantifier_kernel(const Macro& macro, Kernels parts) {
  return kernel_of([parts = std::move(parts), macro](TileScope& scope, Rows rows, Datum* out) {
    const bool decisive = macro.kind == Macro::Kind::exists;
    MacroRounds rounds(*parts[0], macro, scope, rows, out);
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

KernelPointer macro_kernel(const Macro& macro, Kernels parts) {
  if (macro.kind == Macro::Kind::all || macro.kind == Macro::Kind::exists)
    return quantifier_kernel(macro, std::move(parts));
  const Kernel* const test = macro.has_condition ? parts[1].get() : nullptr;
  const Kernel* const transform = macro.kind == Macro::Kind::map ? parts.back().get() : nullptr;
  return kernel_of([parts = std::move(parts), macro, test, transform](TileScope& scope, Rows rows, Datum* out) {
    MacroRounds rounds(*parts[0], macro, scope, rows, out);
    collect_items(rounds, test, transform, scope, out);
    if (macro.kind != Macro::Kind::exists_one) return;
    for (const TileRow row : rows) {
      if (!out[row].is_mark()) out[row] = Datum::of_bool(out[row].size == 1);
    }
  });
}

KernelPointer bind_kernel(std::size_t depth, Kernels parts) {
  return kernel_of([parts = std::move(parts), depth](TileScope& scope, Rows rows, Datum* out) {
    const Evaluated bound(*parts[0], scope, rows);
    scope.locals[depth] = bound.column();
    parts[1]->evaluate_into(scope, rows, out);
  });
}

}  // namespace cellflow::detail::cel
