#include "faults/allocator.hpp"

#include <dlfcn.h>
#include <oneapi/tbb/task_group.h>

#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <new>
#include <string_view>

namespace support {
namespace {

constexpr std::size_t largest = std::size_t{1} << 40U;  // a sanitizer would end the program at more

struct Allocator {
  std::atomic<long> calls = 0;
  std::atomic<long> tasks = 0;
  std::atomic<long> first_failure = 0;
  std::atomic<long> end_of_failures = 0;
};

Allocator& allocator() noexcept {
  static Allocator only;
  return only;
}

bool next_fails() noexcept {
  const long call = allocator().calls++;
  return call < allocator().end_of_failures && call >= allocator().first_failure;
}

void* allocate(std::size_t size, std::align_val_t alignment = std::align_val_t{alignof(std::max_align_t)}) noexcept {
  void* memory = nullptr;
  if (next_fails() || size > largest) return nullptr;
  return posix_memalign(&memory, static_cast<std::size_t>(alignment), size) == 0 ? memory : nullptr;
}

bool is_in_tbb(const void* code) noexcept {
  Dl_info place{};
  return dladdr(code, &place) != 0 && std::string_view(place.dli_fname).find("libtbb") != std::string_view::npos;
}

void* or_throw(void* memory) { return memory != nullptr ? memory : throw std::bad_alloc(); }

}  // namespace

long allocations() noexcept { return allocator().calls; }

long tasks() noexcept { return allocator().tasks; }

void fail_allocations(long first, long count) noexcept {
  allocator().end_of_failures = 0;
  if (count == 0) return;
  allocator().first_failure = allocations() + first;
  allocator().end_of_failures = allocator().first_failure + count;
}

}  // namespace support

// oneTBB makes its tasks with this, and not with operator new.
void* tbb::detail::r1::allocate(d1::small_object_pool*& pool, std::size_t number_of_bytes) {
  using Allocate = void* (*)(d1::small_object_pool*&, std::size_t);
  static const auto real =
      reinterpret_cast<Allocate>(dlsym(RTLD_NEXT, "_ZN3tbb6detail2r18allocateERPNS0_2d117small_object_poolEm"));
  ++support::allocator().tasks;
  return support::next_fails() ? throw std::bad_alloc() : real(pool, number_of_bytes);
}

// oneTBB makes an array when it starts a worker, and is left unusable if that fails. So that one never fails here.
void* operator new[](std::size_t size) {
  // NOLINTNEXTLINE(cppcoreguidelines-no-malloc): operator delete frees it
  return support::or_throw(support::is_in_tbb(__builtin_return_address(0)) ? std::malloc(size)
                                                                           : support::allocate(size));
}
void* operator new[](std::size_t size, const std::nothrow_t& /*tag*/) noexcept { return support::allocate(size); }
void operator delete[](void* memory) noexcept { std::free(memory); }
void operator delete[](void* memory, std::size_t /*size*/) noexcept { std::free(memory); }

// The aligned forms for arrays call these, or stay with a sanitizer.
void* operator new(std::size_t size) { return support::or_throw(support::allocate(size)); }
void* operator new(std::size_t size, std::align_val_t alignment) {
  return support::or_throw(support::allocate(size, alignment));
}
void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept { return support::allocate(size); }
void* operator new(std::size_t size, std::align_val_t alignment, const std::nothrow_t& /*tag*/) noexcept {
  return support::allocate(size, alignment);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/, std::align_val_t /*alignment*/) noexcept { std::free(memory); }
