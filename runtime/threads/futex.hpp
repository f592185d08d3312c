// The ways in which a thread waits for a word to change, or ends that wait. They are Linux's futex calls, which
// take no lock in the process. std::atomic's wait() is not used, because it has no timeout.
#pragma once

#include <cellflow/detail/atomic.hpp>
#include <chrono>
#include <cstdint>

namespace cellflow::detail {

// Stays awake for some tens of microseconds, or until the word differs from `value`. None of these functions orders
// any memory.
void watch_word(const Atomic<std::uint32_t>& word, std::uint32_t value) noexcept;

// Tells the CPU that this thread is in a loop that watches memory.
inline void pause_the_cpu() noexcept {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

// Stays awake for a few microseconds, without touching any shared memory.
void pause_briefly() noexcept;

// Sleeps if the word is `value`, until wake_sleepers() or the time `end`. It may also return for no reason.
void sleep_on_word(const Atomic<std::uint32_t>& word, std::uint32_t value,
                   std::chrono::steady_clock::time_point end) noexcept;

void wake_sleepers(const Atomic<std::uint32_t>& word) noexcept;

}  // namespace cellflow::detail
