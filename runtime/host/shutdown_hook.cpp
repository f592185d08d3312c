#include "runtime/host/shutdown_hook.hpp"

#include <algorithm>

namespace cellflow::detail {

void ShutdownHook::stop() noexcept {
  void* state = state_.load(std::memory_order_relaxed);  // Relaxed: it is read again below.
  if (state == nullptr || state == this) return;
  // Acquire: pairs with the release in attach(). Relaxed on failure: the run has ended, and nothing is read.
  if (!state_.compare_exchange_strong(state, this, std::memory_order_acquire, std::memory_order_relaxed)) return;
  static_cast<StopState*>(state)->request(StopState::Reason::shutdown);
  state_.store(state, std::memory_order_release);  // Release: pairs with the acquire in detach().
}

// Relaxed: no other thread uses the pool any more.
HookPool::~HookPool() { delete newest_.load(std::memory_order_relaxed); }

ShutdownHook& HookPool::find_free() {
  for (;;) {
    if (block_ == nullptr || next_ == block_->hooks.size()) go_to_next_block();
    ShutdownHook& hook = block_->hooks[next_];
    ++next_;
    if (hook.is_free()) return hook;
    ++busy_in_round_;
  }
}

// The pool doubles after a round in which half of it was busy. So a search looks at two hooks, on average, or fewer.
void HookPool::go_to_next_block() {
  constexpr std::size_t least = 64;
  Block* const newest = newest_.load(std::memory_order_relaxed);  // Relaxed: only this thread writes it.
  if (block_ != nullptr && block_->older) {
    block_ = block_->older.get();
  } else if (2 * busy_in_round_ < size_) {
    block_ = newest;
    busy_in_round_ = 0;
  } else {
    block_ = new Block{.hooks = std::vector<ShutdownHook>(std::max(size_, least)), .older = nullptr};
    block_->older.reset(newest);
    size_ += block_->hooks.size();
    busy_in_round_ = 0;
    newest_.store(block_, std::memory_order_release);  // Release: publishes the block to stop_all().
  }
  next_ = 0;
}

void HookPool::stop_all() noexcept {
  // Acquire: pairs with the release in go_to_next_block().
  for (Block* block = newest_.load(std::memory_order_acquire); block != nullptr; block = block->older.get()) {
    for (ShutdownHook& hook : block->hooks) hook.stop();
  }
}

}  // namespace cellflow::detail
