#pragma once

#include <cellflow/detail/atomic.hpp>
#include <cellflow/value.hpp>
#include <vector>

#include "state/containers/claim_list.hpp"

namespace cellflow::detail {

// Hazard pointers for the Values that keyed writes swap into slots. A reader names the Value that it is about to
// copy; a writer frees a replaced Value only when no reader names it.
//
// Threads:  any number, each through its own Guard.
// Progress: lock-free. A frozen thread holds back one Value and its own short list, and nothing else.
// Lifetime: belongs to one State, so there is no global registry; what is still retired dies with it.
class HazardDomain {
  struct Record {
    Record() = default;
    Record(const Record&) = delete;
    Record& operator=(const Record&) = delete;
    ~Record();

    Atomic<const Value*> hazard{nullptr};
    std::vector<const Value*> retired;  // the holder's alone
  };

 public:
  class Guard {
   public:
    explicit Guard(HazardDomain& domain) : domain_(domain), record_(domain.records_) {}
    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;
    // Release: pairs with the load in reclaim(), so this thread's copy precedes the deletion.
    ~Guard() { record_->hazard.store(nullptr, std::memory_order_release); }

    // The caller must then check, sequentially consistently, that `value` is still in its slot.
    // Sequentially consistent: either that check sees the writer's swap, or the writer's scan sees this store.
    void protect(const Value* value) noexcept { record_->hazard.store(value, std::memory_order_seq_cst); }

    // Makes room, so that retire() cannot fail after a swap.
    void prepare_to_retire();
    void retire(const Value* value) noexcept;

   private:
    void reclaim() noexcept;

    HazardDomain& domain_;
    ClaimList<Record>::Claim record_;
  };

 private:
  ClaimList<Record> records_;
};

}  // namespace cellflow::detail
