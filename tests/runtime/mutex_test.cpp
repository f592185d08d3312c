// How many mutexes the runs of a Runtime lock, on any thread, once its threads have started.
#include <atomic>

#include "faults/mutexes.hpp"
#include "support/waiting.hpp"

namespace cellflow {
namespace {

AT_THREADS(Mutexes, 1, 2, 8);

// Starting a thread locks a mutex, and oneTBB starts each worker only when it first needs it. That happens a bounded
// number of times. So this returns the lowest count of several rounds, which is not 0 if `work` itself locks one.
long mutexes_in_steady_state(const std::function<void()>& work) {
  constexpr int most_rounds = 30;
  long lowest = std::numeric_limits<long>::max();
  for (int round = 0; round < most_rounds && lowest != 0; ++round) {
    const long before = support::locked_mutexes();
    work();
    lowest = std::min(lowest, support::locked_mutexes() - before);
  }
  return lowest;
}

// Eight heavy nodes side by side, and a map of heavy items. `moved` counts the nodes that ran on another thread than
// the run's first node did, and so shows that the run has forked.
Plan forking_plan(std::atomic<int>& moved) {
  Graph g("forking");
  const Ref<Int> first = g.node("first", [] { return Int{gettid()}; });
  const auto heavy = [&moved](Int first_thread) {
    std::this_thread::sleep_for(100us);
    if (gettid() != first_thread) ++moved;
  };
  for (int i = 0; i < 8; ++i) g.node("side" + std::to_string(i), heavy, first);
  g.map("each", g.constant(counting(16)), [&](const Ref<Int>& /*item*/) { g.node("item", heavy, first); });
  return g.compile();
}

TEST_P(Mutexes, NoneToSubmitARunAndCollectItsResult) {
  const Plan plan = doubling_plan();
  const auto submit_a_burst = [&] {
    std::vector<RunHandle> runs;
    for (const Int x : counting(256)) runs.push_back(runtime.submit(plan, {{"x", x}}));
    Int sum = 0;
    for (const RunHandle& run : runs) sum += run.get().get<Int>("y");
    EXPECT_EQ(sum, 255 * 256);
  };
  EXPECT_EQ(mutexes_in_steady_state(submit_a_burst), 0);
}

TEST_P(Mutexes, NoneToForkInsideARunOrASubmittedRun) {
  std::atomic<int> moved = 0;
  const Plan plan = forking_plan(moved);
  const auto expect_none = [&](const std::function<Result()>& run) {
    const auto run_until_it_has_forked = [&] {
      moved = 0;
      for (int i = 0; i < 10 || (GetParam() > 1 && moved == 0); ++i) ASSERT_TRUE(run().ok());
    };
    EXPECT_EQ(mutexes_in_steady_state(run_until_it_has_forked), 0);
  };
  expect_none([&] { return runtime.run(plan); });
  expect_none([&] { return runtime.submit(plan).get(); });
}

TEST_P(Mutexes, NoneToCompleteANodeOrToCallBack) {
  std::optional<Completion<Int>> pending;
  std::atomic<bool> is_pending = false;
  const auto start = [&](const Completion<Int>& done) {
    pending = done;
    is_pending = true;
  };
  g.output("y", g.async_node<Int>("call", start));
  const Plan plan = g.compile();
  const auto complete_some = [&] {
    for (const Int answer : counting(50)) {
      std::atomic<Int> seen = -1;
      runtime.submit(plan).on_done([&](const RunHandle& run) { seen = run.get().get<Int>("y"); });
      while (!is_pending.exchange(false)) std::this_thread::yield();
      (*pending)(answer);
      while (seen != answer) std::this_thread::yield();
    }
  };
  EXPECT_EQ(mutexes_in_steady_state(complete_some), 0);
}

TEST_P(Mutexes, AreCountedWhereTheManualSaysThatThereAreSome) {
  Runtime capped({.threads = GetParam(), .limits = {.max_in_flight = 4}});
  const Plan plan = doubling_plan();
  EXPECT_GT(mutexes_in_steady_state([&] { capped.submit(plan, {{"x", 1}}).wait(); }), 0);
}

}  // namespace
}  // namespace cellflow
