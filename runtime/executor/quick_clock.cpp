#include "runtime/executor/quick_clock.hpp"

namespace cellflow::detail {

QuickClock::Time QuickClock::set() noexcept {
  constexpr Ticks interval = 100 * ticks_per_microsecond;
  constexpr Ticks longest_reading = ticks_per_microsecond / 8;
  constexpr double slowest_tick_ns = 2;

  valid_for_ = 0;
  const Ticks before = ticks_now();
  const Time time = std::chrono::steady_clock::now();
  const Ticks after = ticks_now();

  // The two clocks cannot be compared if the thread was interrupted here, and a short stretch gives no exact rate.
  const Ticks midway = before + ((after - before) / 2);
  const Ticks ticks = midway - set_at_ticks_;
  if (after - before > longest_reading || ticks < interval) return time;

  const bool was_set = set_at_ticks_ != 0;
  const double tick_ns =
      static_cast<double>(std::chrono::nanoseconds(time - set_at_).count()) / static_cast<double>(ticks);
  set_at_ticks_ = midway;
  set_at_ = time;
  if (!was_set || tick_ns > slowest_tick_ns) return time;
  rate_ = static_cast<std::uint64_t>(tick_ns * (1U << rate_bits));
  valid_for_ = interval;
  return time;
}

}  // namespace cellflow::detail
