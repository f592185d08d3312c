#pragma once

#include <cellflow/detail/atomic.hpp>
#include <cellflow/detail/value_class.hpp>
#include <cellflow/slot_status.hpp>
#include <cstdint>
#include <memory>
#include <utility>

namespace cellflow::detail {

class HazardDomain;

// One variable's value in one context.
//
// A run publishes the value once, inside the slot, and nodes borrow it from there. A keyed write (State::set or
// Cell::set) never touches that storage: it swaps in a pointer to a separate Value. A failed slot holds the Failure,
// and so does a slot that was skipped after a failure.
//
// Threads:  publish() has one writer. overwrite() and fill() have any number, but must not overlap publish().
//           status() and load() have any number of readers. Only the scheduler calls peek(), take(),
//           exchange() and clear().
// Progress: publish(), status() and peek() are wait-free; the keyed operations are lock-free.
// Lifetime: owned by its frame, which is recycled only after the context's last node has finished.
class Slot {
 public:
  struct Reading {
    SlotStatus status = SlotStatus::absent;
    Value value;
  };

  Slot() noexcept = default;
  Slot(const Slot&) = delete;
  Slot& operator=(const Slot&) = delete;
  ~Slot() {
    // Relaxed: whoever destroys a frame has already synchronised with all of its users.
    const std::uintptr_t word = word_.load(std::memory_order_relaxed);
    if (is_pointer(word)) delete pointer(word);
  }

  // The slot must be absent. In a frame that is being reused, the slot may instead hold an inline value.
  void publish(Value value, SlotStatus status = SlotStatus::set) noexcept {
    std::construct_at(&value_, std::move(value));  // The old value needs no destructor.
    // Release: pairs with the acquire in status() and load(), so a reader that sees the status sees the whole value.
    word_.store(static_cast<std::uintptr_t>(status), std::memory_order_release);
  }

  // Returns the published value. An edge of the graph, or a call of status(), must order the caller after publish().
  const Value& peek() const noexcept { return value_; }

  // The status that was published, or `set` after a keyed write.
  SlotStatus status() const noexcept {
    // Acquire: pairs with the release in publish().
    const std::uintptr_t word = word_.load(std::memory_order_acquire);
    return is_pointer(word) ? SlotStatus::set : static_cast<SlotStatus>(word);
  }

  // Use take() and clear() only on frames that no keyed reader can reach.
  Value take() noexcept { return std::move(value_); }
  void clear() noexcept {
    std::destroy_at(&value_);
    std::construct_at(&value_);
    word_.store(0, std::memory_order_relaxed);  // Relaxed: the frame has one owner between iterations.
  }

  // Puts another value in place of the published one. Keyed readers of this slot must hide what was published.
  Value exchange(Value value) noexcept { return std::exchange(value_, std::move(value)); }

  // The functions below implement keyed access. Every call on one slot must pass the same domain. With
  // `hides_published`, a value that the run has published reads as not retained, and is not touched.
  Reading load(HazardDomain& hazards, bool hides_published = false) const;
  void overwrite(Value value, HazardDomain& hazards);
  void fill(Value value);  // writes only if the slot is still absent

 private:
  static bool is_pointer(std::uintptr_t word) noexcept {
    return word > static_cast<std::uintptr_t>(SlotStatus::failed);
  }
  static const Value* pointer(std::uintptr_t word) noexcept { return std::bit_cast<const Value*>(word); }

  Value value_;
  Atomic<std::uintptr_t> word_{0};  // a SlotStatus, or the address of a keyed write's Value
};

}  // namespace cellflow::detail
