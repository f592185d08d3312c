#include "runtime/records/record_key.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <bit>

#include "state/encoding/binary.hpp"

namespace cellflow::detail {

RecordKey key_of(std::string_view bytes, std::uint64_t seed) noexcept {
  XXH128_canonical_t hash;
  XXH128_canonicalFromHash(&hash, XXH3_128bits_withSeed(bytes.data(), bytes.size(), seed));
  return std::bit_cast<RecordKey>(hash);
}

RecordKey content_key(const InputRecord& record, const RecordFormat* decoder, std::uint64_t seed) {
  if (decoder == nullptr || record.problem != nullptr)
    return key_of(record.text, seed + (record.problem != nullptr ? 1 : 0));
  try {
    return key_of(to_bytes(decoder->whole(record.text)), seed + 2);
  } catch (const Error&) {
    return key_of(record.text, seed);
  }
}

bool Shard::has(const InputRecord& record, const RecordFormat* decoder) const {
  return count == 1 || ByteReader(content_key(record, decoder, 0).bytes()).fixed() % count == number;
}

Value KeyedSteps::once(const Value& record, NodeContext& context, const Value& request,
                       const std::function<Value()>& perform) {
  std::string name(read<InputRecord>(record).key.bytes());
  put_value(name, context.node());
  const Context place = context.context();
  put_varint(name, place.path().size());
  for (const std::uint64_t index : place.path().subspan(1)) put_varint(name, index);
  put_value(name, request);
  const RecordKey key = key_of(name, 0);
  // A retry is there to ask again.
  if (const std::optional<std::string> saved = context.attempt() == 1 ? find(key) : std::nullopt)
    return from_bytes(*saved);
  Value result = perform();
  if (!context.stop_token().stop_requested()) add(key, to_bytes(result));  // or else it may have been cut short
  return result;
}

}  // namespace cellflow::detail
