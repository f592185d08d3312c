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
  // The memory is padded rather than aligned, because aligned allocation is the slow path of common allocators.
  static constexpr std::size_t bytes_for(std::size_t size) noexcept { return (size * sizeof(Slot)) + (2 * cache_line); }

  explicit Frame(std::size_t size)
      : own_memory_(::operator new(bytes_for(size))), slots_(make_slots(own_memory_, size)) {}

  // `memory` has bytes_for(size) bytes, and outlives the Frame.
  Frame(std::size_t size, void* memory) noexcept : slots_(make_slots(memory, size)) {}

  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;
  ~Frame() {
    std::destroy(slots_.begin(), slots_.end());
    if (own_memory_ != nullptr) ::operator delete(own_memory_);
  }

  std::span<Slot> slots() const noexcept { return slots_; }

 private:
  static std::span<Slot> make_slots(void* memory, std::size_t size) noexcept {
    auto* first = reinterpret_cast<Slot*>(static_cast<std::byte*>(memory) + cache_line);
    std::uninitialized_default_construct_n(first, size);
    return {first, size};
  }

  void* own_memory_ = nullptr;
  std::span<Slot> slots_;
};

}  // namespace cellflow::detail
