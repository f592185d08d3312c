// The Kernels and quick forms that make and open optional values.
#include <array>
#include <optional>
#include <span>

#include "runtime/expression/kernel.hpp"
#include "runtime/expression/operators.hpp"
#include "runtime/expression/quick_forms.hpp"

namespace cellflow::detail::cel {
namespace {

constexpr Datum empty_optional{0, 0, DatumKind::optional};

// What content_of() is told to return for an empty optional. No expression has such a Datum as its value.
constexpr Datum no_content{0, 0, DatumKind::skipped};

Datum optional_with(const Datum& content, TileMemory& memory) {
  if (content.is_mark()) return Datum::unknown();
  Datum* const held = memory.datums(1).data();
  *held = content;
  return Datum::pointing_at(DatumKind::optional, held, 1);
}

Datum quick_has_value(Datums args, TileMemory& /*memory*/) noexcept {
  const Datum content = content_of(args[0], no_content);
  return content.kind == DatumKind::unknown ? content : Datum::of_bool(!content.is_mark());
}

template <bool First>
Datum quick_end_of_list(Datums args, TileMemory& memory) {
  const std::optional<ListItems> items = ListItems::of(args[0]);
  if (!items) return Datum::unknown();
  return items->size() == 0 ? empty_optional : optional_with((*items)[First ? 0 : items->size() - 1], memory);
}

constexpr std::array quick_optional_table{
    QuickForm{"optional.of", [](Datums args, TileMemory& memory) { return optional_with(args[0], memory); }},
    QuickForm{"hasValue", quick_has_value},
    QuickForm{"value", [](Datums args, TileMemory& /*memory*/) { return content_of(args[0], Datum::unknown()); }},
    QuickForm{"first", quick_end_of_list<true>},
    QuickForm{"last", quick_end_of_list<false>},
};

// Returns container[?key] for a container that is a list or a map.
Datum item_if_present(const Datum& container, const Datum& key, TileMemory& memory) {
  if (key.kind == DatumKind::text) {
    const Datum item = look_up(container, key.text());
    if (!item.is_mark()) return optional_with(item, memory);
    return is_map_datum(container) ? empty_optional : Datum::unknown();
  }
  const std::optional<ListItems> items = ListItems::of(container);
  if (!items || key.kind != DatumKind::integer) return Datum::unknown();
  return key.bits < items->size() ? optional_with((*items)[key.bits], memory) : empty_optional;
}

}  // namespace

std::span<const QuickForm> quick_optional_forms() noexcept { return quick_optional_table; }

Datum chained_item(const Datum& optional, const Datum& key, TileMemory& memory) {
  const Datum content = content_of(optional, no_content);
  if (key.is_mark()) return Datum::unknown();
  return content.kind == no_content.kind ? empty_optional : item_if_present(content, key, memory);
}

Datum optional_item(const Datum& container, const Datum& key, TileMemory& memory) {
  if (key.is_mark()) return Datum::unknown();
  const Datum content = without_optionals(container);
  return content.kind == DatumKind::null ? empty_optional : item_if_present(content, key, memory);
}

KernelPointer alternative_kernel(bool unwraps, Kernels parts) {
  return kernel_of([parts = std::move(parts), unwraps](TileScope& scope, Rows rows, Datum* out) {
    const Column firsts = parts[0]->evaluate(scope, rows, out);
    RowSet empty;
    empty.select(rows, [&](std::size_t row) {
      const Datum content = content_of(firsts[row], no_content);
      out[row] = unwraps || content.is_mark() ? content : firsts[row];
      return content.kind == no_content.kind;
    });
    parts[1]->evaluate_into(scope, empty, out);
    if (unwraps) return;
    for (const TileRow row : Rows(empty)) {
      if (content_of(out[row], {}).is_mark()) out[row] = Datum::unknown();
    }
  });
}

}  // namespace cellflow::detail::cel
