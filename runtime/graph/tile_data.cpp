#include "runtime/graph/tile_data.hpp"

#include <numeric>
#include <string>
#include <utility>

namespace cellflow::detail {
namespace {

// Returns roughly how many bytes the value holds, but stops counting soon after `most`.
std::size_t size_in_memory(const Value& value, std::size_t most, std::size_t depth = 0) {
  if (depth == deepest_datum) throw TileOverBudget();
  std::size_t size = sizeof(Value);
  if (ValueAccess::tag(value) == Tag::string) size += value.as_string().size();
  if (ValueAccess::tag(value) == Tag::list) {
    for (const Value& item : read<List>(value)) {
      if (size > most) break;
      size += size_in_memory(item, most - size, depth + 1);
    }
  }
  if (ValueAccess::tag(value) == Tag::map) {
    for (const auto& [key, item] : read<Map>(value)) {
      if (size > most) break;
      size += size_in_memory(item, most - size, depth + 1) + sizeof(std::string) + key.size();
    }
  }
  if (const auto* optional = object_in<OptionalValue>(value); optional != nullptr && optional->value)
    size += size_in_memory(*optional->value, most, depth + 1);
  return size;
}

}  // namespace

Rows first_rows(std::size_t count) noexcept {
  static constexpr std::array<TileRow, most_tile_rows> all = [] {
    std::array<TileRow, most_tile_rows> rows{};
    std::iota(rows.begin(), rows.end(), TileRow{0});
    return rows;
  }();
  return Rows(all).first(count);
}

Datum object_datum(const Value& value) noexcept {
  if (const auto* time = object_in<Timestamp>(value)) return timestamp_datum(*time);
  if (const auto* span = object_in<TimeSpan>(value))
    return {static_cast<std::uint64_t>(span->nanoseconds), 0, Datum::Kind::time_span};
  return Datum::holding(value);
}

Datum kept_datum(Value value, TileMemory& memory) {
  const Datum direct = plain_datum(value);
  if (direct.kind < Datum::Kind::text) return direct;
  const std::size_t size = size_in_memory(value, memory.budget_left());
  return plain_datum(memory.keep(std::move(value), size));
}

Value value_of(const Datum& datum, TileMemory& memory, std::size_t depth) {
  if (depth == deepest_datum) throw TileOverBudget();
  memory.spend(sizeof(Value) + (datum.kind == Datum::Kind::text ? datum.size : 0));
  switch (datum.kind) {
    case Datum::Kind::boolean: return datum.boolean();
    case Datum::Kind::integer: return datum.integer();
    case Datum::Kind::real: return datum.real();
    case Datum::Kind::timestamp: return Value::of(timestamp_in(datum));
    case Datum::Kind::time_span: return Value::of(TimeSpan{datum.integer()});
    case Datum::Kind::optional: return datum.size != 0 ? some(value_of(datum.items()[0], memory, depth + 1)) : none();
    case Datum::Kind::text: return datum.text();
    case Datum::Kind::value: return datum.value();
    case Datum::Kind::list: {
      List list;
      list.reserve(datum.size);
      for (const Datum& item : datum.items()) list.push_back(value_of(item, memory, depth + 1));
      return list;
    }
    case Datum::Kind::map: {
      const std::span<const Datum> parts = datum.keys_and_values();
      Map map;
      for (std::size_t i = 0; i < parts.size(); i += 2)
        map.set(std::string(parts[i].text()), value_of(parts[i + 1], memory, depth + 1));
      return map;
    }
    default: return {};
  }
}

}  // namespace cellflow::detail
