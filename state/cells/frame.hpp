#pragma once

#include <cellflow/detail/atomic.hpp>
#include <cellflow/detail/slot.hpp>
#include <cstddef>
#include <memory>
#include <new>
#include <span>

namespace cellflow::detail {

// The slots of one context, stored side by side. Padding keeps all other data off their cache lines.
class Frame {
 public:
  explicit Frame(std::size_t size) : memory_(::operator new((size * sizeof(Slot)) + (2 * cache_line))) {
    auto* first = reinterpret_cast<Slot*>(static_cast<std::byte*>(memory_) + cache_line);
    std::uninitialized_default_construct_n(first, size);
    slots_ = {first, size};
  }
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;
  ~Frame() {
    std::destroy(slots_.begin(), slots_.end());
    ::operator delete(memory_);
  }

  std::span<Slot> slots() const noexcept { return slots_; }

 private:
  // The memory is padded rather than aligned, because aligned allocation is the slow path of common allocators.
  void* memory_;
  std::span<Slot> slots_;
};

}  // namespace cellflow::detail
