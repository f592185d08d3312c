// A delta is the stored form of a change to a memory field. It is `[false, value]` for a new value, or `[true, items]`
// for a list that only had items appended.
#pragma once

#include <cellflow/error.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <optional>
#include <utility>

#include "state/memory/memory_data.hpp"

namespace cellflow::detail {

inline Value delta_between(const FieldValue& before, const FieldValue& after) {
  std::optional<List> items = before.is_empty_list() ? std::nullopt : after.appended_since(before);
  return items ? List{true, std::move(*items)} : List{false, after.get()};
}

// Returns a delta for each field of `after` that is missing or different in `before`.
inline Map deltas_between(const Map& before, const Map& after) {
  Map deltas;
  for (const auto& [name, value] : after) {
    const Value* old = before.find(name);
    if (old != nullptr && same_data(*old, value)) continue;
    deltas.set(name, delta_between(FieldValue(old != nullptr ? *old : Value()), FieldValue(value)));
  }
  return deltas;
}

// The two must have the same schema. For a list that only grew, the time taken is that of its new items.
inline Map deltas_between(const Memory& before, const Memory& after) {
  const MemoryData& old = MemoryAccess::data(before);
  const MemoryData& now = MemoryAccess::data(after);
  Map deltas;
  for (std::size_t i = 0; i < now.values.size(); ++i) {
    if (!old.values[i].is_same_as(now.values[i]))
      deltas.set(now.layout->fields[i].name, delta_between(old.values[i], now.values[i]));
  }
  return deltas;
}

inline bool is_append(const Value& delta) { return delta.at(0).as<bool>(); }

inline FieldValue with_delta(FieldValue field, const Value& delta) {
  if (!is_append(delta)) return FieldValue(delta.at(1));
  if (!field.is_list()) throw TraceError("a checkpoint appends to a field that is not a list");
  for (const Value& item : delta.at(1).as_list()) field = field.with_item(item);
  return field;
}

}  // namespace cellflow::detail
