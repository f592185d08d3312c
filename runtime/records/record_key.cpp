#include "runtime/records/record_key.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <bit>
#include <cellflow/error.hpp>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "state/encoding/binary.hpp"

namespace cellflow::detail {
namespace {

// Returns the entries of a map that have these keys, in the order of the keys. Any other value is returned as it is.
Value entries_with(const Value& value, const std::vector<std::string>& keys) {
  if (value.kind() != Value::Kind::map) return value;
  Map entries;
  for (const std::string& key : keys) {
    if (const Value* found = value.as_map().find(key)) entries.set(key, *found);
  }
  return entries;
}

}  // namespace

RecordKey key_of(std::string_view bytes, std::uint64_t seed) noexcept {
  XXH128_canonical_t hash;
  XXH128_canonicalFromHash(&hash, XXH3_128bits_withSeed(bytes.data(), bytes.size(), seed));
  return std::bit_cast<RecordKey>(hash);
}

RecordKey content_key(const InputRecord& record, bool decoded, std::uint64_t seed) {
  if (record.problem != nullptr) return key_of(record.text, seed + 1);
  if (!decoded) return key_of(record.text, seed);
  try {
    return key_of(to_bytes(record.source->format().whole(record.text)), seed + 2);
  } catch (const Error&) {
    return key_of(record.text, seed);
  }
}

RecordKey key_of_inputs(const InputRecord& record, const RecordLayout& layout) {
  constexpr std::uint64_t seed_of_values = 3;
  constexpr std::uint64_t seed_of_text = 4;
  if (record.problem != nullptr) return key_of(record.text, seed_of_text);
  List values(layout.size());
  try {
    record.source->format().read(record.text, values.data());
  } catch (const Error&) {
    return key_of(record.text, seed_of_text);
  }
  for (std::size_t i = 0; i < layout.fields.size(); ++i) {
    const InputField& field = layout.fields[i];
    if (!field.used) values[i] = Value();
    if (!field.used_keys.empty()) values[i] = entries_with(values[i], field.used_keys);
  }
  if (!layout.whole_record)
    values.back() = layout.record_keys.empty() ? Value() : entries_with(values.back(), layout.record_keys);
  return key_of(to_bytes(std::move(values)), seed_of_values);
}

RecordKey take_key(ByteReader& reader) {
  RecordKey key;
  std::ranges::copy(reader.bytes(sizeof key), key.data.begin());
  return key;
}

std::uint64_t digest_of_inputs(const RecordLayout& layout) {
  List parts{layout.whole_record, Value::of(layout.record_keys), Value::of(layout.nulls)};
  for (const InputField& field : layout.fields) {
    const List used{field.column, static_cast<int>(field.type), field.format, Value::of(field.default_value),
                    Value::of(field.used_keys)};
    parts.push_back(field.used ? Value(used) : Value());
  }
  return digest(std::string_view(to_bytes(std::move(parts))));
}

bool Shard::has(const InputRecord& record, bool decoded) const {
  return count == 1 || ByteReader(content_key(record, decoded, 0).bytes()).fixed() % count == number;
}

bool Shard::has_session(std::string_view session) const {
  return ByteReader(key_of(session, 0).bytes()).fixed() % count == number;
}

}  // namespace cellflow::detail
