#pragma once

#include <atomic>
#include <cellflow/detail/atomic.hpp>
#include <cellflow/value.hpp>
#include <vector>

#include "state/containers/claim_list.hpp"

namespace cellflow::detail {

// Hazard pointers for the Values that keyed writes swap into slots. A reader announces the Value that it is about to
// copy. A writer frees a replaced Value only when no reader has announced that Value.
//
// Threads:  any number, each through its own Guard.
// Progress: lock-free. A stalled thread delays the freeing of one Value and of its own short retired list only.
// Lifetime: owned by one State, so there is no global registry. The destructor frees the Values still retired.
class HazardDomain {
  struct ThreadEntry {
    ThreadEntry() = default;
    ThreadEntry(const ThreadEntry&) = delete;
    ThreadEntry& operator=(const ThreadEntry&) = delete;
    ~ThreadEntry();

    Atomic<const Value*> hazard{nullptr};
    std::vector<const Value*> retired;  // used only by the thread that has claimed this entry
  };

 public:
  // Gives the calling thread one hazard pointer and one list of retired Values, for the lifetime of the Guard.
  class Guard {
   public:
    explicit Guard(HazardDomain& domain) : domain_(domain), entry_(domain.entries_) {}
    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;
    // Release: pairs with the load in reclaim(), so this thread's copy precedes the deletion.
    ~Guard() { entry_->hazard.store(nullptr, std::memory_order_release); }

    // Announces `value`. The caller must then check, with a sequentially consistent load, that `value` is still in its
    // slot. The store is sequentially consistent too, so either that check sees the writer's swap, or the writer's scan
    // sees this store.
    void protect(const Value* value) noexcept { entry_->hazard.store(value, std::memory_order_seq_cst); }

    // Reserves capacity in the retired list, so that retire() cannot fail after a swap.
    void prepare_to_retire();
    void retire(const Value* value) noexcept;

   private:
    void reclaim() noexcept;

    HazardDomain& domain_;
    ClaimList<ThreadEntry>::Claim entry_;
  };

 private:
  ClaimList<ThreadEntry> entries_;
};

}  // namespace cellflow::detail
