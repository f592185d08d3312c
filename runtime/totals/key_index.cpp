#include "runtime/totals/key_index.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <random>
#include <utility>

#include "state/encoding/short_text.hpp"

namespace cellflow::detail {
namespace {

// The seed is random, so that no input can be made to collide. No result depends on it.
std::uint32_t hash_of_key(std::string_view key) noexcept {
  static const std::uint64_t seed = std::random_device()();
  return static_cast<std::uint32_t>(XXH3_64bits_withSeed(key.data(), key.size(), seed));
}

}  // namespace

void KeyIndex::grow() {
  constexpr std::size_t least_slots = 64;
  const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(std::max(least_slots, 2 * slots_.size())));
  const std::size_t mask = slots_.size() - 1;
  for (const Slot& slot : old) {
    if (slot.count == 0) continue;
    std::size_t at = slot.hash & mask;
    while (slots_[at].count != 0) at = (at + 1) & mask;
    slots_[at] = slot;
  }
}

std::size_t KeyIndex::number_of(std::string_view key) {
  if (2 * size() >= slots_.size()) grow();
  const std::uint32_t hash = hash_of_key(key);
  const std::size_t mask = slots_.size() - 1;
  std::size_t at = hash & mask;
  for (; slots_[at].count != 0; at = (at + 1) & mask) {
    if (slots_[at].hash == hash && is_same_text(this->key(slots_[at].count - 1), key)) return slots_[at].count - 1;
  }
  keys_ += key;
  ends_.push_back(keys_.size());
  slots_[at] = {.hash = hash, .count = static_cast<std::uint32_t>(size())};
  return size() - 1;
}

}  // namespace cellflow::detail
