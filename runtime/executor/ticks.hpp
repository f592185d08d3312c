// A clock that is cheap enough to read around very short pieces of work. Its rate is known only roughly, which is
// enough to steer scheduling. QuickClock turns it into time.
#pragma once

#include <chrono>
#include <cstdint>

namespace cellflow::detail {

using Ticks = std::uint64_t;

#if defined(CELLFLOW_ATOMIC_HEADER)
// A test that decides how threads interleave decides the time too.
inline constexpr bool ticks_are_quick = false;
inline constexpr Ticks ticks_per_microsecond = 1000;
Ticks ticks_now() noexcept;
#elif defined(__x86_64__)
// The CPU's counter runs at 2 to 4 GHz, which is near enough for thresholds. Reading it is far cheaper than a clock.
inline constexpr bool ticks_are_quick = true;
inline constexpr Ticks ticks_per_microsecond = 3000;
inline Ticks ticks_now() noexcept { return __builtin_ia32_rdtsc(); }
#else
inline constexpr bool ticks_are_quick = false;
inline constexpr Ticks ticks_per_microsecond = 1000;
inline Ticks ticks_now() noexcept {
  return static_cast<Ticks>(std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count());
}
#endif

// The counters of two CPUs can disagree, so `end` may be before `start`.
inline Ticks ticks_between(Ticks start, Ticks end) noexcept { return end > start ? end - start : 0; }

}  // namespace cellflow::detail
