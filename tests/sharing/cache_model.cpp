#include "sharing/cache_model.hpp"

#include <array>
#include <atomic>
#include <bit>
#include <cstring>

namespace sharing {
namespace {

// A line's number, and below it a bit for each thread that has a copy. A line that collides starts afresh.
struct Line {
  std::atomic<std::uint64_t> state{0};
  std::atomic<std::size_t> invalidations{0};
};

constexpr unsigned thread_bits = 16;
std::array<Line, std::size_t{1} << 18U> lines;
std::atomic<bool> watching{false};
std::atomic<unsigned> threads{0};

// Relaxed throughout: a lost update only miscounts by one.
void note(const volatile void* address, bool writes) noexcept {
  if (!watching.load(std::memory_order_relaxed)) return;
  static thread_local const std::uint64_t own = 1U << (threads.fetch_add(1, std::memory_order_relaxed) % thread_bits);
  const std::uint64_t number = std::bit_cast<std::uintptr_t>(address) / 64;
  Line& line = lines[(number * 0x9E3779B97F4A7C15U) >> 46U];
  const std::uint64_t before = line.state.load(std::memory_order_relaxed);
  const std::uint64_t alone = (number << thread_bits) | own;
  const bool known = before >> thread_bits == number;
  const std::uint64_t after = known && !writes ? before | own : alone;
  if (after == before) return;
  line.state.store(after, std::memory_order_relaxed);
  if (known && writes) line.invalidations.fetch_add(1, std::memory_order_relaxed);
}

}  // namespace

std::map<std::uintptr_t, std::size_t> invalidations_during(const std::function<void()>& work) {
  watching = true;
  work();
  watching = false;
  std::map<std::uintptr_t, std::size_t> counts;
  for (Line& line : lines) {
    if (const std::size_t count = line.invalidations.exchange(0)) counts[(line.state >> thread_bits) * 64] = count;
  }
  return counts;
}

}  // namespace sharing

// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses, readability-identifier-naming)
#define ACCESSES(bytes)                                                     \
  void __tsan_read##bytes(void* address) { sharing::note(address, false); } \
  void __tsan_write##bytes(void* address) { sharing::note(address, true); }

#define CHANGE(bits, name, builtin)                                                                                \
  std::uint##bits##_t __tsan_atomic##bits##_##name(std::uint##bits##_t* address, std::uint##bits##_t value, int) { \
    sharing::note(address, true);                                                                                  \
    return builtin(address, value, __ATOMIC_SEQ_CST);                                                              \
  }

#define SWAP(bits, strength)                                                                                          \
  bool __tsan_atomic##bits##_compare_exchange_##strength(std::uint##bits##_t* address, std::uint##bits##_t* expected, \
                                                         std::uint##bits##_t value, int, int) {                       \
    sharing::note(address, true);                                                                                     \
    return __atomic_compare_exchange_n(address, expected, value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);          \
  }

#define ATOMICS(bits)                                                                 \
  std::uint##bits##_t __tsan_atomic##bits##_load(std::uint##bits##_t* address, int) { \
    sharing::note(address, false);                                                    \
    return __atomic_load_n(address, __ATOMIC_SEQ_CST);                                \
  }                                                                                   \
  CHANGE(bits, store, __atomic_exchange_n)                                            \
  CHANGE(bits, exchange, __atomic_exchange_n)                                         \
  CHANGE(bits, fetch_add, __atomic_fetch_add)                                         \
  CHANGE(bits, fetch_sub, __atomic_fetch_sub)                                         \
  CHANGE(bits, fetch_or, __atomic_fetch_or)                                           \
  CHANGE(bits, fetch_and, __atomic_fetch_and)                                         \
  SWAP(bits, strong)                                                                  \
  SWAP(bits, weak)

extern "C" {
ACCESSES(1)
ACCESSES(2)
ACCESSES(4)
ACCESSES(8)
ACCESSES(16)
ATOMICS(8) ATOMICS(16) ATOMICS(32) ATOMICS(64) void __tsan_read_range(void* address, std::size_t /*size*/) {
  sharing::note(address, false);
}
void __tsan_write_range(void* address, std::size_t /*size*/) { sharing::note(address, true); }
void __tsan_vptr_update(void* address, void* /*table*/) { sharing::note(address, true); }
void __tsan_atomic_thread_fence(int /*order*/) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
void __tsan_atomic_signal_fence(int /*order*/) {}
void __tsan_init() {}
void __tsan_func_entry(void* /*caller*/) {}
void __tsan_func_exit() {}
}
// NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses, readability-identifier-naming)
