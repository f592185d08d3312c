#include "runtime/threads/futex.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <ctime>

namespace cellflow::detail {

// It watches for about as long as a sleep and a wake-up would take. It must not offer its CPU meanwhile: a busy thread
// would keep that for milliseconds, whereas the kernel lets a thread that wakes from a sleep run at once.
void watch_word(const Atomic<std::uint32_t>& word, std::uint32_t value) noexcept {
  constexpr std::chrono::microseconds longest{20};
  constexpr int looks_between_clock_reads = 32;
  const auto end = std::chrono::steady_clock::now() + longest;
  do {
    for (int look = 0; look < looks_between_clock_reads; ++look) {
      if (word.load(std::memory_order_relaxed) != value) return;  // Relaxed: the caller reads the word again.
      pause_the_cpu();
    }
  } while (std::chrono::steady_clock::now() < end);
}

void pause_briefly() noexcept {
  constexpr std::chrono::microseconds length{3};
  const auto end = std::chrono::steady_clock::now() + length;
  while (std::chrono::steady_clock::now() < end) pause_the_cpu();
}

// FUTEX_WAIT_BITSET is the call whose timeout is a time on the steady clock, rather than a duration.
void sleep_on_word(const Atomic<std::uint32_t>& word, std::uint32_t value,
                   std::chrono::steady_clock::time_point end) noexcept {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(end);
  const timespec until{seconds.time_since_epoch().count(), std::chrono::nanoseconds(end - seconds).count()};
  const timespec* timeout = end == std::chrono::steady_clock::time_point::max() ? nullptr : &until;
  syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, value, timeout, nullptr, FUTEX_BITSET_MATCH_ANY);
}

void wake_sleepers(const Atomic<std::uint32_t>& word) noexcept {
  syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr, nullptr, 0);
}

}  // namespace cellflow::detail
