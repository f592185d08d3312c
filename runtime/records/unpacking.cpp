#include "runtime/records/unpacking.hpp"

#include <cstdint>
#include <span>
#include <string>
#include <utility>

namespace cellflow::detail {

Value unpacked_value(const Packed& start, PackedReader& reader) {
  switch (start.kind) {
    case PackedKind::no: return false;
    case PackedKind::yes: return true;
    case PackedKind::integer: return start.integer();
    case PackedKind::big_unsigned: return start.bits;
    case PackedKind::real: return start.real();
    case PackedKind::timestamp: return Value::of(timestamp_in({start.bits, start.size, Datum::Kind::timestamp}));
    case PackedKind::time_span: return Value::of(TimeSpan{start.integer()});
    case PackedKind::text: return start.text;
    case PackedKind::list: {
      List list;
      for (std::uint32_t i = 0; i < start.size; ++i) list.push_back(take_value(reader));
      return list;
    }
    case PackedKind::map: {
      Map map;
      for (std::uint32_t i = 0; i < start.size; ++i) {
        std::string key(reader.next().text);
        map.set(std::move(key), take_value(reader));
      }
      return map;
    }
    default: return {};
  }
}

Datum unpacked_larger_datum(const Packed& start, PackedReader& reader, TileMemory& memory) {
  const bool is_map = start.kind == PackedKind::map;
  if (!is_map && start.kind != PackedKind::list) return kept_datum(unpacked_value(start, reader), memory);
  const std::span<Datum> parts = memory.datums(std::size_t{start.size} * (is_map ? 2 : 1));
  for (Datum& part : parts) part = take_datum(reader, memory);
  return Datum::pointing_at(is_map ? Datum::Kind::map : Datum::Kind::list, parts.data(), start.size);
}

}  // namespace cellflow::detail
