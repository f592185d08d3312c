#include <atomic>
#include <bit>
#include <cellflow/detail/slot.hpp>
#include <cellflow/value.hpp>
#include <cstdint>
#include <utility>

#include "state/cells/hazard.hpp"

namespace cellflow::detail {

Slot::Reading Slot::load(HazardDomain& hazards, bool hides_published) const {
  // Acquire: pairs with the release in publish(), so the value is fully written.
  std::uintptr_t word = word_.load(std::memory_order_acquire);
  if (hides_published && word == static_cast<std::uintptr_t>(SlotStatus::set)) return {SlotStatus::not_retained, {}};
  if (!is_pointer(word)) return word == 0 ? Reading() : Reading{static_cast<SlotStatus>(word), value_};

  // Once the word holds a pointer, it never holds a status again.
  HazardDomain::Guard guard(hazards);
  std::uintptr_t guarded = 0;
  while (guarded != word) {
    guarded = word;
    guard.protect(pointer(word));
    // Sequentially consistent: this is the check that protect() requires. The load also acquires the Value's contents.
    word = word_.load(std::memory_order_seq_cst);
  }
  return {SlotStatus::set, *pointer(word)};
}

void Slot::overwrite(Value value, HazardDomain& hazards) {
  HazardDomain::Guard guard(hazards);
  guard.prepare_to_retire();
  const Value* fresh = new Value(std::move(value));
  // Sequentially consistent: this is the swap that protect() describes. The exchange also publishes the new Value and
  // acquires the old one.
  const std::uintptr_t old = word_.exchange(std::bit_cast<std::uintptr_t>(fresh), std::memory_order_seq_cst);
  if (is_pointer(old)) guard.retire(pointer(old));
}

void Slot::fill(Value value) {
  const Value* fresh = new Value(std::move(value));
  std::uintptr_t absent = 0;
  // Sequentially consistent, like every change of the word that a hazard is checked against.
  if (!word_.compare_exchange_strong(absent, std::bit_cast<std::uintptr_t>(fresh), std::memory_order_seq_cst)) {
    delete fresh;
  }
}

}  // namespace cellflow::detail
