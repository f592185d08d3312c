// What the scheduler measures, to decide where a fork pays. No result depends on anything here.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>

namespace cellflow::detail {

using Ticks = std::uint64_t;

#if defined(CELLFLOW_ATOMIC_HEADER)
// A test that decides how threads interleave decides the time too.
inline constexpr Ticks ticks_per_microsecond = 1000;
Ticks ticks_now() noexcept;
#elif defined(__x86_64__)
// The counter runs at 2 to 4 GHz, which is near enough for thresholds, and reading it is far cheaper than a clock.
inline constexpr Ticks ticks_per_microsecond = 3000;
inline Ticks ticks_now() noexcept { return __builtin_ia32_rdtsc(); }
#else
inline constexpr Ticks ticks_per_microsecond = 1000;
inline Ticks ticks_now() noexcept {
  return static_cast<Ticks>(std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count());
}
#endif

// Counters of two CPUs can disagree.
inline Ticks ticks_between(Ticks start, Ticks end) noexcept { return end > start ? end - start : 0; }

// Handing a strand to a thread that is already awake costs about this much.
inline constexpr Ticks heavy_strand = ticks_per_microsecond / 5;

// A strand that takes less may keep another waiting, since it will soon see whether a thread is idle.
inline constexpr Ticks long_strand = 10 * ticks_per_microsecond;

// Counting a strand's predecessors and timing it costs about this much.
inline constexpr Ticks counted_strand = ticks_per_microsecond / 16;

// Less work than this is over before another thread could join in.
inline constexpr Ticks worth_forking = 4 * ticks_per_microsecond;

// A block needs more work than this, to pay for counting its strands as well.
constexpr Ticks worth_forking_block(std::size_t strands) noexcept { return worth_forking + (strands * counted_strand); }

// A loop is claimed in ranges of about this much work, which makes the claims' shared counter cost under 1%.
inline constexpr Ticks range_target = 20 * ticks_per_microsecond;

// A helper works on one run for this long, before it looks at whether another is waiting for a thread.
inline constexpr Ticks time_slice = 100 * ticks_per_microsecond;

// A block that runs in line is measured again after this many executions. With the measured one, that is a prime
// period, so it does not fall into step with a pattern in the data.
inline constexpr std::uint32_t executions_between_samples = 60;

enum class Weight : std::uint8_t { cheap, brief, long_lasting };

// One number that a thread keeps about a part of a plan. Zero means that nothing is known yet.
//
// Threads: its own thread reads it, and whichever thread finishes the measured work writes it. Relaxed throughout:
//          a lost or late update costs time and nothing else.
class Cost {
 public:
  std::uint32_t get() const noexcept { return word_.load(std::memory_order_relaxed); }

  void set(std::uint32_t word) noexcept {
    if (word != get()) word_.store(word, std::memory_order_relaxed);  // an unchanged line stays shared
  }

  // As a verdict. Unknown counts as long, and a weight must be lower several times running to count as lower.
  Weight weight() const noexcept {
    const std::uint32_t word = get();
    return word == 0 ? Weight::long_lasting : static_cast<Weight>((word + runs_to_forget - 2) / runs_to_forget);
  }

  void observe(Weight seen) noexcept {
    set(std::max((static_cast<std::uint32_t>(seen) * runs_to_forget) + 2, get()) - 1);
  }

 private:
  static constexpr std::uint32_t runs_to_forget = 4;

  std::atomic<std::uint32_t> word_{0};
};

}  // namespace cellflow::detail
