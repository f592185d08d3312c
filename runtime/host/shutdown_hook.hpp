#pragma once

#include <cellflow/detail/atomic.hpp>
#include <cstddef>
#include <memory>
#include <vector>

#include "runtime/threads/stop_state.hpp"

namespace cellflow::detail {

// The place where a shutdown finds the StopState of one run. A hook is used by one run after another.
//
// Threads:  attach() and detach() take turns. Any number may call stop() meanwhile.
// Progress: wait-free, except that detach() waits for a stop() that is under way.
class ShutdownHook {
 public:
  // Relaxed: attach() writes only the word itself.
  bool is_free() const noexcept { return state_.load(std::memory_order_relaxed) == nullptr; }

  // Release: publishes the StopState to stop().
  void attach(StopState& state) noexcept { state_.store(&state, std::memory_order_release); }

  // Once this returns, no thread is using the StopState through the hook.
  void detach(StopState& state) noexcept {
    // Acquire: pairs with the release in stop(). Relaxed on failure: nothing is read then.
    for (void* expected = &state;
         !state_.compare_exchange_weak(expected, nullptr, std::memory_order_acquire, std::memory_order_relaxed);
         expected = &state) {
      let_others_run();
    }
  }

  void stop() noexcept;

 private:
  Atomic<void*> state_{nullptr};  // null, or a StopState, or the hook itself while stop() is using that StopState
};

// Keeps a StopState attached to a hook for as long as the object lives.
class AttachedHook {
 public:
  AttachedHook(ShutdownHook& hook, StopState& state) noexcept : hook_(hook), state_(state) { hook_.attach(state_); }
  AttachedHook(const AttachedHook&) = delete;
  AttachedHook& operator=(const AttachedHook&) = delete;
  ~AttachedHook() { hook_.detach(state_); }

 private:
  ShutdownHook& hook_;
  StopState& state_;
};

// The hooks for the runs that one thread submits. There are at most four times as many as were ever in use at once.
//
// Threads:  one at a time calls find_free(). Any number may call stop_all() meanwhile.
// Progress: lock-free, apart from the allocator when the pool grows.
class HookPool {
 public:
  HookPool() noexcept = default;
  HookPool(const HookPool&) = delete;
  HookPool& operator=(const HookPool&) = delete;
  ~HookPool();

  // The hook stays free until this thread attaches to it. Throws std::bad_alloc.
  ShutdownHook& find_free();

  void stop_all() noexcept;

 private:
  struct Block {
    std::vector<ShutdownHook> hooks;
    std::unique_ptr<Block> older;
  };

  void go_to_next_block();

  Atomic<Block*> newest_{nullptr};
  std::size_t size_ = 0;

  // The search goes round and round the blocks, since the hook that was taken longest ago is likeliest to be free.
  Block* block_ = nullptr;
  std::size_t next_ = 0;
  std::size_t busy_in_round_ = 0;
};

}  // namespace cellflow::detail
