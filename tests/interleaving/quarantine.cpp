// Freed memory is overwritten and not reused for a while, so that a use of it shows as a wrong value.
#include <malloc.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <new>

void* operator new(std::size_t size) {
  void* memory = std::malloc(size);
  return memory != nullptr ? memory : throw std::bad_alloc();
}

void operator delete(void* memory) noexcept {
  static std::array<std::atomic<void*>, 4096> held{};
  static std::atomic<std::size_t> next = 0;
  if (memory == nullptr) return;
  std::memset(memory, 0xDD, malloc_usable_size(memory));
  std::free(held[next++ % held.size()].exchange(memory));
}

void operator delete(void* memory, std::size_t /*size*/) noexcept { operator delete(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { operator delete(memory); }
void operator delete(void* memory, std::size_t /*size*/, std::align_val_t /*alignment*/) noexcept {
  operator delete(memory);
}
