// For our own programs. Debian's mimalloc ends the program when its operator new finds no memory, and ignores the new
// handler. With these in its place, the node that asked fails instead.
#include <mimalloc.h>

#include <new>

namespace {
void* or_throw(void* memory) { return memory != nullptr ? memory : throw std::bad_alloc(); }
}  // namespace

void* operator new(std::size_t size) { return or_throw(mi_malloc(size)); }
void* operator new[](std::size_t size) { return operator new(size); }

void* operator new(std::size_t size, std::align_val_t alignment) {
  return or_throw(mi_malloc_aligned(size, static_cast<std::size_t>(alignment)));
}
void* operator new[](std::size_t size, std::align_val_t alignment) { return operator new(size, alignment); }
