// Which nodes overlap, and how runs behave beside each other and beside the host's own use of oneTBB.
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_group.h>

#include <atomic>
#include <cfenv>

#include "support/fixture.hpp"

namespace cellflow {
namespace {

AT_THREADS(Scheduling, 1, 2, 8);
AT_THREADS(ParallelScheduling, 2, 8);

TEST_P(Scheduling, AllThreadsReallyRunAtOnceAndNoMore) {
  const int threads = static_cast<int>(GetParam());
  Latch all(threads);
  std::atomic<int> in_flight = 0;
  g.output("met", g.map("each", g.constant(counting(3 * GetParam())), [&](const Ref<Int>& /*x*/) {
    return g.node("meet", [&] {
      const bool met = ++in_flight <= threads && all.arrive_and_wait();
      keep_busy(200us);
      --in_flight;
      return met;
    });
  }));
  EXPECT_EQ(runtime.threads(), GetParam());
  EXPECT_THAT(run().get<std::vector<bool>>("met"), testing::Each(true));
}

TEST_P(ParallelScheduling, ASlowNodeDoesNotHoldBackTheSuccessorOfAFastOne) {
  std::optional<Latch> successor_ran;
  g.output("slow", g.node("slow", [&] { return keep_busy(50us), successor_ran->wait(); }));
  g.node("successor", [&] { successor_ran->count_down(); }).after(g.node("fast", [] {}));
  const Plan plan = g.compile();
  for (int i = 0; i < 100; ++i) {
    successor_ran.emplace();
    ASSERT_TRUE(runtime.run(plan).get<bool>("slow")) << "run " << i;
  }
}

TEST_P(ParallelScheduling, HeavyNodesOverlapAtOnceAndAgainWithin64RunsOfTurningHeavy) {
  // A heavy node waits a while for the other. Run in line, the first gives up.
  std::optional<Latch> both;
  std::chrono::milliseconds patience = 60s;
  const auto meet = [&] { return !both || (keep_busy(50us), both->arrive_and_wait(patience)); };
  g.output("met", g.node("join", std::logical_and(), g.node("a", meet), g.node("b", meet)));
  const Plan plan = g.compile();

  both.emplace(2);
  EXPECT_TRUE(runtime.run(plan).get<bool>("met"));

  both.reset();
  for (int i = 0; i < 1000; ++i) ASSERT_TRUE(runtime.run(plan).ok());

  for (int run = 1; run <= 64; ++run) {
    both.emplace(2);
    patience = run == 64 ? 60s : 1ms;
    const bool met = runtime.run(plan).get<bool>("met");
    if (run == 64) {
      EXPECT_TRUE(met);
    }
  }
}

TEST_P(Scheduling, OnePlanServesManyCallersAtOnce) {
  auto factor = g.input<Int>("factor");
  auto ys = g.map("each", g.constant(counting(20)), [&](const Ref<Int>& x) {
    return g.node("scale", [](Int v, Int k) { return keep_busy(k % 5 == 0 ? 2us : 0us), v * k; }, x, factor);
  });
  g.output("sum", g.reduce("sum", ys, 0, std::plus()));
  const Plan plan = g.compile();
  std::atomic<int> wrong = 0;
  on_threads(16, [&](int thread) {
    for (Int i = 0; i < 1000; ++i) {
      const Int k = (i * 16) + thread;
      if (runtime.run(plan, {{"factor", k}}).get<Int>("sum") != 190 * k) ++wrong;
    }
  });
  EXPECT_EQ(wrong, 0);
}

TEST_P(Scheduling, ANodeMayRunAnotherPlan) {
  Graph inner("inner");
  auto ys = inner.map("each", inner.input<Ints>("xs"), [&](const Ref<Int>& x) {
    return inner.node("work", [](Int v) { return keep_busy(20us), v; }, x);
  });
  inner.output("sum", inner.reduce("sum", ys, 0, std::plus()));
  const Plan plan = inner.compile();
  g.output("sums", g.map("each", g.constant(counting(6)), [&](const Ref<Int>& n) {
    return g.node(
        "nested",
        [&](Int size) {
          return runtime.run(plan, {{"xs", counting(static_cast<std::size_t>(size), 1)}}).get<Int>("sum");
        },
        n);
  }));
  EXPECT_EQ(run().get<Ints>("sums"), (Ints{0, 1, 3, 6, 10, 15}));
}

TEST_P(Scheduling, AStopRequestEndsTheRunAsCancelled) {
  std::stop_source source;
  std::atomic<int> later = 0;
  auto outcomes = g.map_collect("each", g.constant(counting(100'000)), [&](const Ref<Int>& x) {
    g.node(
        "work",
        [&](NodeContext& node, Int v) {
          if (v == 10) source.request_stop();
          if (v > 10 && !eventually([&] { return node.stop_token().stop_requested(); })) refuse(v);
        },
        x);
  });
  g.node("later", [&] { ++later; }).after(outcomes);
  for (int i = 0; i < 2; ++i) {  // the second time, it is stopped before it starts
    const Result result = run({}, {.stop_token = source.get_token()});
    ASSERT_EQ(result.status(), RunStatus::cancelled);
    EXPECT_EQ(result.error()->kind(), Failure::Kind::cancelled);
  }
  EXPECT_EQ(later, 0);
}

TEST_P(Scheduling, ARunInsideACancelledGroupOfTheHostStillRunsEveryNode) {
  g.output("ys", g.map("each", g.constant(counting(50)),
                       [&](const Ref<Int>& x) { return g.node("work", [](Int v) { return keep_busy(20us), v; }, x); }));
  Ints ys;
  tbb::task_group host;
  host.run_and_wait([&] {
    host.cancel();
    ys = run().get<Ints>("ys");
  });
  EXPECT_EQ(ys, counting(50));
}

// A map whose every iteration holds its thread until `release`.
Plan holding_plan(std::size_t threads, Latch& holding, Latch& release) {
  Graph g("holding");
  g.map("each", g.constant(counting(threads)),
        [&](const Ref<Int>& /*x*/) { g.node("hold", [&] { return holding.count_down(), release.wait(); }); });
  return g.compile();
}

TEST_P(ParallelScheduling, ARunThatForksFinishesWhileAnotherHoldsEveryThread) {
  Latch holding(static_cast<int>(GetParam()));
  Latch release;
  std::atomic<bool> other_ended = false;
  const std::jthread other([&] { other_ended = runtime.run(holding_plan(GetParam(), holding, release)).ok(); });
  ASSERT_TRUE(holding.wait());
  g.output("ys", g.map("each", g.constant(counting(50)),
                       [&](const Ref<Int>& x) { return g.node("work", [](Int v) { return keep_busy(20us), v; }, x); }));
  EXPECT_EQ(run().get<Ints>("ys"), counting(50));
  EXPECT_FALSE(other_ended);
  release.count_down();
}

TEST(Runtime, ASecondCallerAlsoGetsIdleWorkers) {
  Runtime runtime({.threads = 8});
  Latch all(6);
  on_threads(2, [&](int /*thread*/) { EXPECT_TRUE(runtime.run(holding_plan(3, all, all)).ok() && all.wait(0ms)); });
}

TEST_P(ParallelScheduling, ACancelDoesNotHideAFailureAtAHigherIndex) {
  std::stop_source source;
  Latch failed;
  struct Signal : std::runtime_error {  // what() is called once the failure is being recorded as a real one
    explicit Signal(Latch& given) : std::runtime_error("real"), latch(&given) {}
    const char* what() const noexcept override { return latch->count_down(), "real"; }
    Latch* latch;
  };
  g.map("each", g.constant(counting(2)), [&](const Ref<Int>& x) {
    g.node("second", [] {})
        .after(g.node(
            "first",
            [&](Int v) {
              if (v == 1) throw Signal(failed);
              if (failed.wait()) source.request_stop();
            },
            x));
  });
  EXPECT_EQ(error_of(run({}, {.stop_token = source.get_token()})), "g.each.first at [1]: real");
}

TEST_P(Scheduling, EveryNodeRoundsAsItsCallerDoes) {
  g.output("modes", g.map("each", g.constant(counting(100)), [&](const Ref<Int>& /*x*/) {
    return g.node("mode", [] { return keep_busy(50us), std::fegetround(); });
  }));
  for (const int mode : {FE_TONEAREST, FE_UPWARD, FE_TONEAREST}) {
    std::fesetround(mode);
    EXPECT_THAT(run().get<std::vector<int>>("modes"), testing::Each(mode));
  }
}

TEST(Runtime, StaysWithinTheHostsLimit) {
  const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, 3);
  EXPECT_EQ(Runtime({.threads = SIZE_MAX}).threads(), 3U);
}

}  // namespace
}  // namespace cellflow
