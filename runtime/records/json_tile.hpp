// Parses the JSON records of a tile, and makes Datums of their values. A Datum's strings point into the parser.
#pragma once

#include <simdjson.h>

#include <cellflow/detail/tile.hpp>
#include <span>
#include <string>

#include "runtime/graph/tile_data.hpp"
#include "runtime/graph/tile_memory.hpp"

namespace cellflow::detail {

using JsonElement = simdjson::dom::element;
using JsonObject = simdjson::dom::object;
using JsonKeys = std::span<const std::string>;

// Parses the records in `rows` as one document, which costs far less than a document for each. It takes the malformed
// ones out of `rows`, and makes their first output unknown. In the array that it returns, each record is followed by
// one other item. The array stays valid until this thread parses another tile. Throws TileOverBudget.
simdjson::dom::array parse_tile(TileCall& call, RowSet& rows);

// The functions that make Datums give unknown if there is a repeated key at any depth. If there are `wanted` keys, an
// object keeps only those.
Datum object_datum(JsonObject object, JsonKeys wanted, TileMemory& memory);
Datum array_datum(simdjson::dom::array array, TileMemory& memory);

[[gnu::always_inline]] inline Datum to_datum(JsonElement json, JsonKeys wanted, TileMemory& memory) {
  using JsonType = simdjson::dom::element_type;
  const JsonType type = json.type();
  if (type == JsonType::STRING) return Datum::of_text(json.get_string().value_unsafe());
  if (type == JsonType::INT64) return Datum::of_int(json.get_int64().value_unsafe());
  if (type == JsonType::DOUBLE) return Datum::of_real(json.get_double().value_unsafe());
  if (type == JsonType::OBJECT) return object_datum(json.get_object().value_unsafe(), wanted, memory);
  if (type == JsonType::ARRAY) return array_datum(json.get_array().value_unsafe(), memory);
  if (type == JsonType::BOOL) return Datum::of_bool(json.get_bool().value_unsafe());
  return type == JsonType::UINT64 ? kept_datum(json.get_uint64().value_unsafe(), memory) : Datum();
}

}  // namespace cellflow::detail
