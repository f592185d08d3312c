#pragma once

#include <bit>
#include <cellflow/detail/atomic.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "runtime/executor/task.hpp"

namespace cellflow::detail {

// Lets the items of a loop through one at a time, in the order of their indices. An item that comes too early leaves
// its task here, and the item before it hands that task on when it leaves.
//
// Each index has a word in a ring, in which the item and the one before it meet. The word holds the waiting task, or
// says that the turn has come, or that the gate is closed. Anything else is left over from an earlier index.
//
// Threads:  any number, with different indices. Every index that has begun must go through, or close the gate.
// Progress: lock-free. No thread waits here.
class StageGate {
 public:
  enum class Entry : std::uint8_t { early, turn, cancelled, paused };

  // Prepares for the index 0. No index may come while one that is `width` or more below it has yet to leave.
  void open(std::size_t width) {
    const std::size_t size = std::bit_ceil(width + 1);
    ring_ = std::vector<Atomic<std::uint64_t>>(size);
    ring_[0].store(mark(Entry::turn, 0), std::memory_order_relaxed);  // Relaxed, in all three: no item has begun.
    items_left_.store(0, std::memory_order_relaxed);
    is_closed_.store(false, std::memory_order_relaxed);
  }

  // Acquire: pairs with the release in leave(), so an item sees all that the stage did for the earlier ones.
  Entry look(std::uint64_t index) const noexcept {
    return entry_of(word_of(index).load(std::memory_order_acquire), index);
  }

  // If it returns `early`, the gate has the task, which may be running again already. That task must then look again.
  Entry enter(std::uint64_t index, Task& task) noexcept {
    Atomic<std::uint64_t>& word = word_of(index);
    // Acquire, in both: see look(). Release: publishes the task to the thread that will resume it.
    std::uint64_t seen = word.load(std::memory_order_acquire);
    while (entry_of(seen, index) == Entry::early) {
      if (word.compare_exchange_weak(seen, std::bit_cast<std::uintptr_t>(&task), std::memory_order_acq_rel))
        return Entry::early;
    }
    return entry_of(seen, index);
  }

  // Ends the turn of `index`. Returns the task of the next item if that is waiting, and the caller must resume it.
  Task* leave(std::uint64_t index) noexcept {
    items_left_.store(index + 1, std::memory_order_relaxed);  // Relaxed: see has_left().
    Atomic<std::uint64_t>& word = word_of(index + 1);
    std::uint64_t seen = word.load(std::memory_order_relaxed);  // Relaxed: it is only a first guess.
    // Release gives the turn, and acquire takes the waiting task.
    do {
      if (entry_of(seen, index + 1) != Entry::early) return nullptr;  // The gate is closed.
    } while (!word.compare_exchange_weak(seen, mark(Entry::turn, index + 1), std::memory_order_acq_rel));
    return task_in(seen);
  }

  // Only the item itself may ask. Relaxed: the number passes `index` only by that item's own store.
  bool has_left(std::uint64_t index) const noexcept { return items_left_.load(std::memory_order_relaxed) > index; }

  // Turns away every item that has not had its turn, with `why`, and calls `resume` for each Task& that is waiting.
  template <class Resume>
  void close(Entry why, Resume resume) noexcept {
    if (is_closed_.exchange(true, std::memory_order_relaxed)) return;  // Relaxed: it only chooses who closes.
    for (Atomic<std::uint64_t>& word : ring_) {
      // Acquire takes the waiting task. Release: a loop sees the failure that has led here.
      if (Task* const task = task_in(word.exchange(mark(why, 0), std::memory_order_acq_rel))) resume(*task);
    }
  }

  // What the stage carries. It belongs to the item whose turn it is.
  List& carried() noexcept { return carried_; }

 private:
  // The address of a Task has its lowest two bits free, and they are 0 as in Entry::early.
  static constexpr unsigned entry_bits = 2;
  static constexpr std::uint64_t entry_mask = 3;

  static std::uint64_t mark(Entry entry, std::uint64_t index) noexcept {
    return (index << entry_bits) | static_cast<std::uint64_t>(entry);
  }
  static Task* task_in(std::uint64_t word) noexcept {
    return (word & entry_mask) == 0 ? std::bit_cast<Task*>(word) : nullptr;
  }

  static Entry entry_of(std::uint64_t word, std::uint64_t index) noexcept {
    const auto entry = static_cast<Entry>(word & entry_mask);
    return entry == Entry::turn && word != mark(Entry::turn, index) ? Entry::early : entry;
  }

  Atomic<std::uint64_t>& word_of(std::uint64_t index) const noexcept { return ring_[index & (ring_.size() - 1)]; }

  mutable std::vector<Atomic<std::uint64_t>> ring_;
  List carried_;
  Atomic<bool> is_closed_{false};
  alignas(cache_line) Atomic<std::uint64_t> items_left_{0};
};

}  // namespace cellflow::detail
