// Handles, cancels, deadlines and overload.
#include <cfenv>
#include <coroutine>

#include "support/stores.hpp"
#include "support/waiting.hpp"

namespace cellflow {
namespace {

AT_THREADS(Submit, 1, 2, 8);

// Appends its input "x" to the session's list, after `between`.
struct Diary : Ledger {
  Plan plan(const std::function<Ref<Int>(Graph&, Ref<Int>)>& between = nullptr) const {
    Graph g("diary");
    g.use_memory(manager);
    const Ref<Int> x = g.input<Int>("x");
    g.update("log", between ? between(g, x) : x);
    return g.compile();
  }
};

TEST_P(Submit, SixteenThreadsEachGetTheirOwnAnswers) {
  const Ref<Int> x = g.input<Int>("x");
  g.output("y", g.node("sum", std::plus<Int>(), g.node("a", twice, x), g.node("b", plus_one, x)));
  const Plan plan = g.compile();
  std::atomic<int> right = 0;
  on_threads(16, [&](int thread) {
    for (Int i = Int{thread} * 1000; i < Int{thread + 1} * 1000; ++i) {
      const Result result = i % 2 == 0 ? runtime.run(plan, {{"x", i}}) : runtime.submit(plan, {{"x", i}}).get();
      right += result.get<Int>("y") == (3 * i) + 1 ? 1 : 0;
    }
  });
  EXPECT_EQ(right, 16'000);
  EXPECT_EQ(runtime.stats().ok, 16'000);
  EXPECT_EQ(runtime.stats().in_flight, 0);
}

TEST_P(Submit, UsesEveryThread) {
  const int threads = static_cast<int>(GetParam());
  Latch together(threads);
  g.output("met", g.node("meet", [&] { return together.arrive_and_wait(); }));
  const Plan plan = g.compile();
  std::vector<RunHandle> runs;
  for (int i = 0; i < threads; ++i)
    runs.push_back(runtime.submit(plan));  // NOLINT(performance-inefficient-vector-operation)
  for (const RunHandle& run : runs) EXPECT_TRUE(run.get().get<bool>("met"));
}

TEST_P(Submit, AHandleWaitsCallsBackAndCanBeReadAgain) {
  Pendings pendings;
  const RunHandle run = runtime.submit(pending_plan(pendings), {{"x", 1}});
  const Completion<Int> done = pendings.take_one();
  EXPECT_FALSE(run.done());
  EXPECT_FALSE(run.wait_for(1ms));
  Latch called(2);
  run.on_done([](const RunHandle& /*ended*/) { throw std::runtime_error("a callback's own fault"); });
  const auto count = [&](const RunHandle& ended) {
    if (ended.done() && ended.get().get<Int>("y") == 7) called.count_down();
  };
  run.on_done(count);
  EXPECT_TRUE(done(7));
  EXPECT_TRUE(run.wait_for(std::chrono::nanoseconds::max()));
  run.on_done(count);
  EXPECT_TRUE(called.wait());
  EXPECT_EQ(run.get().get<Int>("y"), 7);
  run.cancel();
  EXPECT_TRUE(run.get().ok());
  runtime.shutdown();
  EXPECT_EQ(runtime.stats().callback_errors, 1);
}

struct Coroutine {
  struct promise_type {  // NOLINT(readability-identifier-naming): the language's name
    Coroutine get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
  };
};

Coroutine double_often(Runtime& runtime, Int& value, Latch& finished) {
  const Plan plan = doubling_plan();
  for (int i = 0; i < 40; ++i) {
    const RunHandle run = runtime.submit(plan, {{"x", value}});
    value = (co_await run).get<Int>("y");
  }
  finished.count_down();
}

TEST_P(Submit, ACoroutineAwaitsRuns) {
  Int value = 1;
  Latch finished;
  double_often(runtime, value, finished);
  ASSERT_TRUE(finished.wait());
  EXPECT_EQ(value, Int{1} << 40U);
}

TEST_P(Submit, BadInputsThrowAtOnceAndOtherRefusalsComeFromTheHandle) {
  EXPECT_THAT(thrown<InputError>([&] { runtime.submit(doubling_plan(), {{"x", "seven"}}); }), HasSubstr("\"x\""));
  const RunHandle run = runtime.submit_resume(doubling_plan(), "unknown");
  EXPECT_THAT(thrown<CheckpointError>([&] { (void)run.get(); }), HasSubstr("\"unknown\""));
  EXPECT_EQ(runtime.stats().refused, 2);
}

TEST_P(Submit, CancelWakesANodeThatWaitsAndTouchesNoOtherRun) {
  Latch waiting;
  g.output("y", g.node("wait", [&](NodeContext& context) -> Int {
    waiting.count_down();
    wait_for_stop(context.stop_token());
  }));
  Pendings pendings;
  const RunHandle other = runtime.submit(pending_plan(pendings), {{"x", 1}});
  const Completion<Int> done = pendings.take_one();
  const RunHandle run = runtime.submit(g.compile());
  ASSERT_TRUE(waiting.wait());
  run.cancel();
  EXPECT_EQ(run.get().status(), RunStatus::cancelled);
  EXPECT_EQ(error_of(run.get()), "g.wait at main: gave up");
  EXPECT_FALSE(run.get().error()->timed_out());
  EXPECT_FALSE(done.stop_token().stop_requested());
  EXPECT_TRUE(done(5));
  EXPECT_EQ(other.get().get<Int>("y"), 5);
}

TEST_P(Submit, ADeadlineCancelsAndSaysSo) {
  g.node("wait", [](NodeContext& context) { wait_for_stop(context.stop_token()); });
  const Plan plan = g.compile();
  for (const Result& result :
       {runtime.run(plan, {}, {.deadline = in(5ms)}), runtime.run(plan, {}, {.deadline = in(-1s)}),
        runtime.submit(plan, {}, {.deadline = in(5ms)}).get()}) {
    ASSERT_EQ(result.status(), RunStatus::cancelled);
    EXPECT_TRUE(result.error()->timed_out());
  }
  EXPECT_EQ(error_of(runtime.run(plan, {}, {.deadline = in(-1s)})), "g.wait at main: the deadline has passed");
  EXPECT_TRUE(runtime.run(doubling_plan(), {{"x", 1}}, {.deadline = in(1h)}).ok());
}

TEST_P(Submit, CancelsThatRaceWithTheEndAreHarmless) {
  g.output("ys",
           g.map("each", g.constant(counting(8)), [&](Ref<Int> x) { return g.node("twice", twice, x).blocking(); }));
  const Plan plan = g.compile();
  for (int i = 0; i < 300; ++i) {
    const RunHandle run = runtime.submit(plan, {}, {.deadline = in(std::chrono::microseconds(3 * i))});
    keep_busy(std::chrono::microseconds(i));
    if (i % 2 == 0) run.cancel();
    const Result result = run.get();
    ASSERT_TRUE(result.ok() ? result.get<Ints>("ys").back() == 14 : result.status() == RunStatus::cancelled)
        << error_of(result);
  }
}

// The long runs end only once the short one has.
TEST_P(Submit, AShortRunIsNotStarvedByLongLoops) {
  std::atomic<int> started = 0;
  const auto work = [&](Int x) {
    if (x == 0) ++started;
    keep_busy(20us);
    return x + 1;
  };
  const Ref<Ints> many = g.constant(counting(3000));
  g.for_each("often", many,
             [&](Ref<Int> /*round*/) { g.map("each", many, [&](Ref<Int> x) { g.node("work", work, x); }); });
  Graph serial("serial");
  serial.while_loop(
      "ever", carry(Int{0}), [](Int) { return true; }, [&](Ref<Int> x) { return carry(serial.node("work", work, x)); },
      {.max_iterations = UINT64_MAX});
  std::vector<RunHandle> long_runs;
  for (std::size_t i = 0; i < GetParam(); ++i) {
    for (const Plan& plan : {g.compile(), serial.compile()}) long_runs.push_back(runtime.submit(plan));
  }
  const std::jthread caller(
      [&](const std::stop_token& stop) { (void)runtime.run(g.compile(), {}, {.stop_token = stop}); });
  ASSERT_TRUE(eventually([&] { return started > static_cast<int>(long_runs.size()); }));
  EXPECT_TRUE(runtime.submit(doubling_plan(), {{"x", 1}}).wait_for(60s));
  for (const RunHandle& run : long_runs) {
    EXPECT_FALSE(run.done());
    run.cancel();
  }
  for (const RunHandle& run : long_runs) EXPECT_EQ(run.get().status(), RunStatus::cancelled);
}

TEST_P(Submit, NodesRoundAsTheSubmitterDoes) {
  const auto mode = [] { return std::fegetround(); };
  g.output("modes", g.gather("modes", std::vector{g.node("plain", mode), g.node("blocking", mode).blocking()}));
  std::fesetround(FE_UPWARD);
  const RunHandle run = runtime.submit(g.compile());
  std::fesetround(FE_TONEAREST);
  EXPECT_THAT(run.get().get<std::vector<int>>("modes"), ElementsAre(FE_UPWARD, FE_UPWARD));
  EXPECT_THAT(runtime.submit(g.compile()).get().get<std::vector<int>>("modes"),
              ElementsAre(FE_TONEAREST, FE_TONEAREST));
}

TEST_P(Submit, RunsOfASessionKeepTheirOrderAndHoldNoThreadWhileTheyWait) {
  const Diary diary;
  const support::Folder folder;
  Runtime capped(
      {.threads = GetParam(), .trace = {.path = folder.path()}, .limits = {.max_in_flight = 7, .max_queued = 200}});
  const Plan plan = diary.plan();
  std::vector<RunHandle> runs;
  for (const Int i : counting(200))
    runs.push_back(capped.submit(plan, {{"x", i}}, {.session_id = "s", .durable = i % 2 == 0}));
  EXPECT_EQ(runs.back().get().memory().get(diary.log), counting(200));
}

TEST_P(Submit, ARunThatWaitsForItsSessionCanBeStopped) {
  const Diary diary;
  Pendings pendings;
  const Plan slow = diary.plan([&](Graph& graph, Ref<Int> x) { return pendings.node(graph, "call", x); });
  const RunHandle holder = runtime.submit(slow, {{"x", 1}}, {.session_id = "s"});
  const Completion<Int> done = pendings.take_one();
  const RunHandle waiter = runtime.submit(diary.plan(), {{"x", 2}}, {.session_id = "s"});
  waiter.cancel();
  EXPECT_EQ(waiter.get().status(), RunStatus::cancelled);
  const Result late = runtime.run(diary.plan(), {{"x", 3}}, {.session_id = "s", .deadline = in(2ms)});
  EXPECT_EQ(error_of(late), "diary at main: the deadline has passed; the run had not started");
  EXPECT_THROW((void)late.memory(), Failure);
  done(1);
  EXPECT_EQ(holder.get().memory().get(diary.log), Ints{1});
}

// On one thread, the holder's next task needs the very thread that the nested run is stuck on.
TEST_P(Submit, ANodeCanWaitForASessionThatAnotherRunHolds) {
  const Diary diary;
  Pendings pendings;
  const RunHandle holder =
      runtime.submit(diary.plan([&](Graph& graph, Ref<Int> x) { return pendings.node(graph, "call", x); }), {{"x", 1}},
                     {.session_id = "s"});
  const Completion<Int> done = pendings.take_one();
  Latch inside;
  g.output("notes", g.node("nested", [&] {
    inside.count_down();
    return Ints(runtime.run(diary.plan(), {{"x", 2}}, {.session_id = "s"}).memory().get(diary.log));
  }));
  const RunHandle outer = runtime.submit(g.compile());
  ASSERT_TRUE(inside.wait());
  done(1);
  ASSERT_TRUE(outer.wait_for(60s));
  EXPECT_THAT(outer.get().get<Ints>("notes"), ElementsAre(1, 2));
}

TEST_P(Submit, ANodeCanWaitForARunThatItSubmitsUnlessThatNeedsItsSession) {
  const Diary diary;
  const Plan plan = diary.plan([&](Graph& graph, Ref<Int> x) {
    return graph.node(
        "nested",
        [&](Int which) {
          if (which == 0) return runtime.submit(doubling_plan(), {{"x", 21}}).get().get<Int>("y");
          return Int{runtime.submit(diary.plan(), {{"x", 5}}, {.session_id = "s"}).get().ok()};
        },
        x);
  });
  EXPECT_THAT(runtime.submit(plan, {{"x", 0}}, {.session_id = "s"}).get().memory().get(diary.log), ElementsAre(42));
  EXPECT_THAT(error_of(runtime.submit(plan, {{"x", 1}}, {.session_id = "s"}).get()), HasSubstr("could wait for ever"));
  runtime.shutdown(60s);
  EXPECT_THAT(runtime.session("s", diary.manager).memory().get(diary.log), ElementsAre(42, 5));
}

TEST_P(Submit, APausedRunResumesThroughAHandle) {
  const support::Folder folder;
  Runtime stored(
      {.threads = GetParam(), .trace = {.path = folder.path()}, .checkpoints = {.commit = Commit::before_successors}});
  g.output("y", g.node("twice", twice, g.pause<Int>("ask")).blocking());
  const Plan plan = g.compile();
  EXPECT_EQ(stored.submit(plan, {}, {.request_id = "r"}).get().status(), RunStatus::paused);
  EXPECT_EQ(stored.submit_resume(plan, "r", {.answers = {{"g.ask", "main", 4}}}).get().get<Int>("y"), 8);
  EXPECT_EQ(stored.stats().paused, 1);
}

TEST_P(Submit, AResumeThatIsStoppedKeepsThePausedRunsSession) {
  const Diary diary;
  const Plan plan = diary.plan([](Graph& graph, Ref<Int> x) { return graph.pause<Int>("ask", x); });
  ASSERT_EQ(runtime.run(plan, {{"x", 1}}, {.request_id = "r", .session_id = "s"}).status(), RunStatus::paused);
  ASSERT_EQ(runtime.resume(plan, "r", {.deadline = in(-1s)}).status(), RunStatus::cancelled);
  EXPECT_EQ(runtime.session("s", diary.manager).paused_run(), "r");
  EXPECT_TRUE(runtime.resume(plan, "r", {.answers = {{"diary.ask", "main", 4}}}).ok());
}

TEST_P(Submit, ANodeCannotWaitForItsOwnRequestId) {
  g.node("again", [&] { runtime.submit(doubling_plan(), {{"x", 1}}, {.request_id = "r", .durable = true}).wait(); });
  EXPECT_THAT(error_of(run({}, {.request_id = "r", .durable = true})), HasSubstr("could wait for ever"));
}

TEST(Overload, RunsQueueInOrderUpToTheBoundAndTheRestAreRefused) {
  const support::Folder folder;
  Runtime runtime({.threads = 2, .trace = {.path = folder.path()}, .limits = {.max_in_flight = 1, .max_queued = 3}});
  Pendings pendings;
  const Plan plan = pending_plan(pendings);
  std::vector<RunHandle> runs;
  for (const Int i : counting(4)) runs.push_back(runtime.submit(plan, {{"x", i}}));
  EXPECT_EQ(thrown<Overloaded>([&] { runtime.submit(plan, {{"x", 4}}); }),
            "g was refused: 1 runs are in flight, and 3 are queued; try again later");
  EXPECT_THROW((void)runtime.run(plan, {{"x", 5}}), Overloaded);
  RuntimeStats stats = runtime.stats();
  EXPECT_EQ(std::tuple(stats.in_flight, stats.queued, stats.overloaded), std::tuple(1, 3, 2));

  runs[2].cancel();
  EXPECT_EQ(thrown<Failure>([&] { (void)runs[2].get().get<Int>("y"); }),
            "g at main: cancelled; the run had not started");
  EXPECT_TRUE(runtime.run(plan, {{"x", 6}}, {.deadline = in(1ms)}).error()->timed_out());
  for (const Int expected : {0, 1, 3}) {
    const auto in_flight = pendings.take(1);
    ASSERT_EQ(in_flight.size(), 1);
    EXPECT_EQ(in_flight[0].second, expected);
    in_flight[0].first(expected);
  }
  runtime.shutdown(60s);
  stats = runtime.stats();
  EXPECT_EQ(std::tuple(stats.ok, stats.cancelled, stats.in_flight, stats.queued), std::tuple(3, 2, 0, 0));
  EXPECT_THAT(support::Sql(folder.path()).rows("SELECT status, count(*) FROM runs GROUP BY 1"),
              ElementsAre("cancelled|2", "ok|3"));
}

TEST(Overload, TheCapHoldsForCallersAndANestedRunSharesItsCallersPlace) {
  Runtime runtime({.threads = 8, .limits = {.max_in_flight = 2, .max_queued = 100}});
  const Plan inner = doubling_plan();
  Crowd crowd;
  Graph g("g");
  g.output("y", g.node("outer", [&] { return runtime.run(inner, {{"x", crowd.visit(4)}}).get<Int>("y"); }));
  const Plan plan = g.compile();
  on_threads(8, [&](int /*thread*/) {
    for (int i = 0; i < 20; ++i) EXPECT_EQ(runtime.run(plan).get<Int>("y"), 8);
  });
  EXPECT_LE(crowd.most(), 2);
}

TEST(Overload, ARunThatANodeSubmitsIsRefusedRatherThanQueuedBehindIt) {
  Runtime runtime({.threads = 2, .limits = {.max_in_flight = 1, .max_queued = 100}});
  Graph g("g");
  g.node("outer", [&] { runtime.submit(doubling_plan(), {{"x", 1}}).wait(); });
  EXPECT_THAT(error_of(runtime.run(g.compile())), HasSubstr("one that a node submits cannot queue"));
}

TEST(Overload, LimitsThatMakeNoSenseAreRefused) {
  EXPECT_THAT(thrown([] { Runtime({.limits = {.max_queued = 1}}); }), HasSubstr("needs max_in_flight"));
  EXPECT_THAT(thrown([] { Runtime({.limits = {.blocking_threads = 0}}); }), HasSubstr("blocking_threads"));
  EXPECT_THAT(thrown([] { Runtime({.resources = {{"db", 0}}}); }), HasSubstr("\"db\""));
}

}  // namespace
}  // namespace cellflow
