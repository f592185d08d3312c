// Turns packed values into Values and Datums. OutputText does the opposite.
#pragma once

#include <cellflow/value.hpp>

#include "runtime/graph/tile_data.hpp"
#include "runtime/records/packed_values.hpp"

namespace cellflow::detail {

// Each function takes the items of `start` from `reader`.
Value unpacked_value(const Packed& start, PackedReader& reader);
Datum unpacked_larger_datum(const Packed& start, PackedReader& reader, TileMemory& memory);

inline Value take_value(PackedReader& reader) { return unpacked_value(reader.next(), reader); }

// The Datum's texts point into the reader's bytes. Throws TileOverBudget.
inline Datum take_datum(PackedReader& reader, TileMemory& memory) {
  const Packed start = reader.next();
  switch (start.kind) {
    case PackedKind::null: return {};
    case PackedKind::no:
    case PackedKind::yes: return Datum::of_bool(start.kind == PackedKind::yes);
    case PackedKind::integer: return Datum::of_int(start.integer());
    case PackedKind::real: return Datum::of_real(start.real());
    case PackedKind::text: return Datum::of_text(start.text);
    default:
      return unpacked_larger_datum(Packed(start), reader, memory);  // With a copy, `start` can stay in registers.
  }
}

}  // namespace cellflow::detail
