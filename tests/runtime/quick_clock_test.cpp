// The clock that times spans and runs.
#include "runtime/executor/quick_clock.hpp"

#include "support/fixture.hpp"

namespace cellflow::detail {
namespace {

// Each reading lies between two readings of the real clock, however long the thread is held up around it.
TEST(QuickClock, FollowsTheSteadyClockAndNeverGoesBack) {
  constexpr std::chrono::nanoseconds tolerance = 1us;
  on_threads(3, [&](int /*thread*/) {
    QuickClock::Time previous;
    for (int reading = 0; reading < 300'000; ++reading) {
      if (reading % 50'000 == 0) std::this_thread::sleep_for(2ms);
      const QuickClock::Time before = std::chrono::steady_clock::now();
      const QuickClock::Time time = QuickClock::now();
      const QuickClock::Time after = std::chrono::steady_clock::now();
      ASSERT_GE(time, before - tolerance);
      ASSERT_LE(time, after + tolerance);
      ASSERT_GE(time, previous);
      previous = time;
    }
  });
}

}  // namespace
}  // namespace cellflow::detail
