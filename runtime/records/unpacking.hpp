// Turns packed values into Values and Datums. OutputText does the opposite.
#pragma once

#include <cellflow/value.hpp>

#include "runtime/graph/tile_data.hpp"
#include "runtime/records/packed_values.hpp"

namespace cellflow::detail {

// Each function takes the items of `start` from `reader`.
Value unpacked_value(const Packed& start, PackedReader& reader);

// The Datum's texts point into the reader's bytes. Throws TileOverBudget.
Datum unpacked_datum(const Packed& start, PackedReader& reader, TileMemory& memory);

inline Value take_value(PackedReader& reader) { return unpacked_value(reader.next(), reader); }

}  // namespace cellflow::detail
