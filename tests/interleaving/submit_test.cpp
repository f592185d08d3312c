// Submitted runs, from the submit to the collected result, with every thread of the Runtime a seeded one.
#include <array>
#include <cellflow/cellflow.hpp>
#include <deque>
#include <optional>

#include "interleaving/seeded_threads.hpp"
#include "interleaving/stamped.hpp"

namespace cellflow::detail {
namespace {

// A diamond, which gives 3x + 1.
Plan stamped_diamond() {
  using interleaving::Stamped;
  Graph g("g");
  const auto top = g.node("top", [](std::int64_t x) { return Stamped(x); }, g.input<std::int64_t>("x"));
  const auto left = g.node("left", [](const Stamped& a) { return Stamped(2 * a.read()); }, top);
  const auto right = g.node("right", [](const Stamped& a) { return Stamped(a.read() + 1); }, top);
  const auto add = [](const Stamped& a, const Stamped& b) { return Stamped(a.read() + b.read()); };
  g.output("sum", g.node("sum", add, left, right));
  return g.compile();
}

std::int64_t sum_of(const Result& result) { return result.get<interleaving::Stamped>("sum").read(); }

// Returns a thread that makes a Runtime, has each of `callers` use it on a thread of its own, and destroys it.
interleaving::Work host(std::uint64_t seed, std::vector<std::function<void(Runtime&)>> callers) {
  return [seed, callers = std::move(callers)] {
    Runtime runtime({.threads = 1 + (seed % 3)});
    std::vector<std::size_t> threads;
    threads.reserve(callers.size());
    for (const auto& caller : callers) threads.push_back(interleaving::spawn([&] { caller(runtime); }));
    for (const std::size_t thread : threads) interleaving::join(thread);
  };
}

TEST(Interleaved, EverySubmittedRunEndsAndWakesItsWaiter) {
  const Plan plan = stamped_diamond();
  // The handles outlive the threads, since the scheduler does not see the order that a std::shared_ptr's count gives.
  std::deque<RunHandle> handles;
  const auto submit = [&](Runtime& runtime, int x) -> const RunHandle& {
    return handles.emplace_back(runtime.submit(plan, {{"x", x}}));
  };
  const auto one_by_one = [&](Runtime& runtime) {
    for (int x = 0; x < 3; ++x) EXPECT_EQ(sum_of(submit(runtime, x).get()), (3 * x) + 1);
  };
  const auto in_a_burst = [&](Runtime& runtime) {
    const std::array burst{submit(runtime, 0), submit(runtime, 1), submit(runtime, 2)};
    for (const RunHandle& handle : burst) EXPECT_EQ(sum_of(handle.get()) % 3, 1);
  };
  const auto directly = [&](Runtime& runtime) { EXPECT_EQ(sum_of(runtime.run(plan, {{"x", 5}})), 16); };
  interleaving::for_seeds(500, [&](std::uint64_t seed) {
    const auto check = [&] {
      host(seed, {one_by_one, in_a_burst, directly})();
      handles.clear();
    };
    interleaving::run(seed, {check});
  });
}

TEST(Interleaved, ACallbackIsCalledOnceWhetherItComesBeforeOrAfterTheEnd) {
  const Plan plan = stamped_diamond();
  interleaving::for_seeds(300, [&](std::uint64_t seed) {
    std::vector<std::int64_t> sums;
    const auto caller = [&](Runtime& runtime) {
      const RunHandle handle = runtime.submit(plan, {{"x", 2}});
      const auto add_callback = [&] {
        handle.on_done([&](const RunHandle& run) { sums.push_back(sum_of(run.get())); });
      };
      const std::size_t other = interleaving::spawn(add_callback);
      add_callback();
      interleaving::join(other);
      runtime.shutdown(std::chrono::hours(1));
      EXPECT_EQ(sums, (std::vector<std::int64_t>{7, 7}));
    };
    interleaving::run(seed, {host(seed, {caller})});
  });
}

TEST(Interleaved, ARunThatIsSubmittedBesideAShutdownIsRefusedOrEnded) {
  const Plan plan = stamped_diamond();
  int accepted = 0;
  int refused = 0;
  interleaving::for_seeds(300, [&](std::uint64_t seed) {
    std::optional<RunHandle> handle;
    const auto submit = [&](Runtime& runtime) {
      try {
        handle = runtime.submit(plan, {{"x", 2}});
        ++accepted;
      } catch (const ShuttingDown&) {
        ++refused;
      }
    };
    const auto shut_down = [](Runtime& runtime) {
      runtime.shutdown();
      EXPECT_EQ(runtime.stats().in_flight, 0U);
    };
    const auto check = [&] {
      host(seed, {submit, shut_down})();
      EXPECT_TRUE(!handle || handle->done());
      handle.reset();
    };
    interleaving::run(seed, {check});
  });
  EXPECT_GT(accepted, 0);
  EXPECT_GT(refused, 0);
}

// The wake-ups come back before the Runtime is destroyed, so only a submit or a wait can have lost one.
TEST(Interleaved, AWakeUpThatIsLostUnderASubmitIsCaught) {
  const Plan plan = stamped_diamond();
  const auto caller = [&](Runtime& runtime) {
    interleaving::loses_wake_ups() = true;
    EXPECT_EQ(sum_of(runtime.submit(plan, {{"x", 2}}).get()), 7);
    interleaving::loses_wake_ups() = false;
  };
  int caught = 0;
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    if (interleaving::loses_a_wake_up(seed, {host(seed, {caller})})) ++caught;
  }
  EXPECT_GT(caught, 0);
}

}  // namespace
}  // namespace cellflow::detail
