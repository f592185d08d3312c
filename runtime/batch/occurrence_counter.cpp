#include "runtime/batch/occurrence_counter.hpp"

#include <algorithm>
#include <utility>

#include "state/encoding/binary.hpp"

namespace cellflow::detail {
namespace {

constexpr std::size_t most_slots = std::size_t{1} << 19U;
constexpr std::size_t moved_filter_size = std::size_t{1} << 26U;

// A key is a hash already.
std::uint64_t number_in(const RecordKey& key) { return ByteReader(key.bytes()).fixed(); }

}  // namespace

std::int64_t OccurrenceCounter::count(const RecordKey& key) {
  if (4 * used_ >= 3 * slots_.size()) make_room();
  Slot& slot = slot_of(key);
  if (slot.times == 0) {
    slot = {.key = key, .times = times_moved(key)};
    ++used_;
  }
  return slot.times++;
}

OccurrenceCounter::Slot& OccurrenceCounter::slot_of(const RecordKey& key) {
  for (std::uint64_t position = number_in(key);; ++position) {
    Slot& slot = slots_[position & (slots_.size() - 1)];
    if (slot.times == 0 || slot.key == key) return slot;
  }
}

std::int64_t OccurrenceCounter::times_moved(const RecordKey& key) {
  if (filter_.empty() || !filter_[number_in(key) % moved_filter_size]) return 0;
  return select_.find(Blob{key.bytes()}).value_or(0);
}

void OccurrenceCounter::make_room() {
  if (slots_.size() == most_slots) {
    move_to_database();
    return;
  }
  for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
    if (slot.times != 0) slot_of(slot.key) = slot;
  }
}

void OccurrenceCounter::move_to_database() {
  filter_.resize(moved_filter_size);
  std::erase_if(slots_, [](const Slot& slot) { return slot.times == 0; });
  std::ranges::sort(slots_, {}, [](const Slot& slot) { return slot.key.bytes(); });
  for (const Slot& slot : slots_) {
    store_.run(Blob{slot.key.bytes()}, slot.times);
    filter_[number_in(slot.key) % moved_filter_size] = true;
  }
  slots_.assign(most_slots, Slot());
  used_ = 0;
}

}  // namespace cellflow::detail
