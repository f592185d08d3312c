#pragma once

#include <atomic>
#include <cellflow/detail/atomic.hpp>
#include <cstdint>

namespace cellflow::detail {

class CallFrame;

// What one execution of a plan knows of the recursion that it is a part of.
//
// Threads: any number, once the execution has started.
struct Recursion {
  // Relaxed, in both: the flag only makes calls give up. The end of all of them orders it before the root's last look.
  bool is_too_deep() const noexcept { return root->too_deep.load(std::memory_order_relaxed); }
  void note_too_deep() const noexcept { root->too_deep.store(true, std::memory_order_relaxed); }

  Recursion* root = this;
  std::uint32_t depth = 0;
  Atomic<bool> too_deep{false};  // only the root's is used

  // The frame of a call that has ended, for this execution's next call. The root keeps none.
  Atomic<CallFrame*> spare{nullptr};
};

}  // namespace cellflow::detail
