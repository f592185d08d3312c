// The part of OutputText that writes packed values.
#include <cellflow/error.hpp>
#include <cmath>
#include <optional>

#include "runtime/graph/tile_data.hpp"
#include "runtime/records/output_text.hpp"
#include "runtime/records/packed_values.hpp"
#include "runtime/text/encoding.hpp"
#include "state/encoding/byte_words.hpp"
#include "state/encoding/short_text.hpp"

namespace cellflow::detail {

[[gnu::flatten]] void OutputText::append_packed(const Datum& value, bool for_parquet) {
  const bool is_text = value.kind == Datum::Kind::text;
  char* const out = room_for((is_text ? value.size : 0) + longest_packed_head);
  if (is_text && !any_byte(value.text(), [](ByteWord word) { return word & high_bits; })) {
    end_at(put_text_at(put_packed_size(out, PackedKind::text, value.size), value.text()));
  } else if (value.kind == Datum::Kind::integer) {
    end_at(put_packed_integer(out, value.integer()));
  } else if (value.kind == Datum::Kind::real && (for_parquet || std::isfinite(value.real()))) {
    end_at(put_packed_bits(out, PackedKind::real, value.bits));
  } else if (value.kind == Datum::Kind::boolean) {
    end_at(put_packed(out, value.boolean() ? PackedKind::yes : PackedKind::no));
  } else {
    append_other_packed(value, for_parquet);
  }
}

void OutputText::append_packed_container(const Datum& container, bool for_parquet) {
  const std::optional<ListItems> items = ListItems::of(container);
  const std::optional<MapEntries> entries = MapEntries::of(container);
  std::size_t count = items ? items->size() : 0;
  if (entries) count = entries->size();
  end_at(put_packed_size(room_for(longest_packed_head), items ? PackedKind::list : PackedKind::map, count));
  ++depth_;
  if (depth_ == deepest_datum) throw Error("it is nested more than " + std::to_string(deepest_datum) + " deep");
  for (std::size_t i = 0; i < count; ++i) {
    if (size_ > limit_) throw TileOverBudget();
    if (size_ > largest_result) throw Error("it is larger than 1 GiB");
    if (items) append_packed((*items)[i], for_parquet);
    if (!entries) continue;
    append_packed(Datum::of_text(entries->key(i)), for_parquet);
    append_packed(entries->item(i), for_parquet);
  }
  --depth_;
}

[[gnu::noinline]] void OutputText::append_other_packed(const Datum& given, bool for_parquet) {
  const Datum value = without_optionals(given);
  if (ListItems::of(value) || MapEntries::of(value)) {
    append_packed_container(value, for_parquet);
    return;
  }
  char* const out = room_for(longest_packed_head);
  switch (value.kind) {
    case Datum::Kind::null: end_at(put_packed(out, PackedKind::null)); return;
    case Datum::Kind::timestamp:
      end_at(put_raw(put_packed_bits(out, PackedKind::timestamp, value.bits), value.size));
      return;
    case Datum::Kind::time_span:
      if (for_parquet) {
        append_packed(Datum::of_text(text_of(TimeSpan{value.integer()})), for_parquet);
      } else {
        end_at(put_packed_bits(out, PackedKind::time_span, value.bits));
      }
      return;
    case Datum::Kind::text:
      if (!is_utf8(value.text())) throw Error("a string that is not UTF-8 cannot be written");
      end_at(put_packed_size(out, PackedKind::text, value.size));
      append(value.text());
      return;
    case Datum::Kind::value:
      end_at(put_packed_bits(out, PackedKind::big_unsigned, value.value().as<std::uint64_t>()));
      return;
    default:
      if (value.kind == Datum::Kind::real && !for_parquet && !std::isfinite(value.real()))
        throw Error("NaN and the infinities cannot be totalled");
      append_packed(value, for_parquet);
  }
}

std::string packed(const Value& value) {
  if (value.kind() == Value::Kind::string) {
    std::string bytes(longest_packed_head, '\0');
    const char* const end = put_packed_size(bytes.data(), PackedKind::text, value.as_string().size());
    bytes.resize(static_cast<std::size_t>(end - bytes.data()));
    return bytes.append(value.as_string());
  }
  OutputText text;
  text.append_packed(plain_datum(value), /*for_parquet=*/false);
  return std::string(text.text());
}

}  // namespace cellflow::detail
