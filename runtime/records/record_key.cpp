#include "runtime/records/record_key.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <bit>
#include <cellflow/error.hpp>

#include "state/encoding/binary.hpp"

namespace cellflow::detail {

RecordKey key_of(std::string_view bytes, std::uint64_t seed) noexcept {
  XXH128_canonical_t hash;
  XXH128_canonicalFromHash(&hash, XXH3_128bits_withSeed(bytes.data(), bytes.size(), seed));
  return std::bit_cast<RecordKey>(hash);
}

RecordKey content_key(const InputRecord& record, const RecordFormat* decoder, std::uint64_t seed) {
  if (record.problem != nullptr) return key_of(record.text, seed + 1);
  if (decoder == nullptr) return key_of(record.text, seed);
  try {
    return key_of(to_bytes(decoder->whole(record.text)), seed + 2);
  } catch (const Error&) {
    return key_of(record.text, seed);
  }
}

bool Shard::has(const InputRecord& record, const RecordFormat* decoder) const {
  return count == 1 || ByteReader(content_key(record, decoder, 0).bytes()).fixed() % count == number;
}

}  // namespace cellflow::detail
