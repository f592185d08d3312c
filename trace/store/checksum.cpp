#include "trace/store/checksum.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "state/encoding/binary.hpp"

static_assert(XXH_VERSION_NUMBER >= 800, "before 0.8, XXH3 gave other hashes");

namespace cellflow::detail {

std::int64_t checksum(std::initializer_list<std::int64_t> numbers,
                      std::initializer_list<std::string_view> texts) noexcept {
  std::uint64_t sum = 0;
  for (const std::int64_t number : numbers) sum = combine_digests(sum, static_cast<std::uint64_t>(number));
  for (const std::string_view text : texts) sum = XXH3_64bits_withSeed(text.data(), text.size(), sum);
  return static_cast<std::int64_t>(sum);
}

}  // namespace cellflow::detail
