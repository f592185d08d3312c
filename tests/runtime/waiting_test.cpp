// Asynchronous nodes, blocking nodes and resources.
#include "support/waiting.hpp"

#include <set>

namespace cellflow {
namespace {

AT_THREADS(Async, 1, 2, 8);
AT_THREADS(Blocking, 1, 2, 8);
AT_THREADS(Resource, 1, 2, 8);

TEST(AsyncInBulk, TenThousandAreInFlightOnTwoThreads) {
  Pendings pendings;
  Graph g("g");
  g.output("ys", g.map("each", g.constant(counting(10'000)), [&](Ref<Int> x) { return pendings.node(g, "call", x); }));
  const std::ptrdiff_t threads_before = thread_count();
  Runtime runtime({.threads = 2});
  const RunHandle one_map = runtime.submit(g.compile());
  std::vector<Pendings::Entry> in_flight = pendings.take(10'000);
  EXPECT_LE(thread_count(), threads_before + 4);  // a sanitizer has one, and oneTBB may keep a spare
  for (; !in_flight.empty(); in_flight.pop_back()) in_flight.back().first(in_flight.back().second + 1);
  EXPECT_EQ(one_map.get().get<Ints>("ys"), counting(10'000, 1));

  const Plan plan = pending_plan(pendings);
  std::vector<RunHandle> runs;
  for (const Int i : counting(10'000)) runs.push_back(runtime.submit(plan, {{"x", i}}));
  in_flight = pendings.take(10'000);
  EXPECT_LE(thread_count(), threads_before + 4);
  for (const auto& [done, value] : in_flight) done(-value);
  for (std::size_t i = 0; i < runs.size(); ++i) ASSERT_EQ(runs[i].get().get<Int>("y"), -static_cast<Int>(i));
}

TEST(AsyncInBulk, NestedMapsShareOneBoundOnTheIterationsThatWait) {
  Pendings pendings;
  Graph g("g");
  const Ref<Ints> xs = g.constant(counting(150));
  g.map("rows", xs, [&](Ref<Int> /*row*/) { g.map("cells", xs, [&](Ref<Int> x) { pendings.node(g, "call", x); }); });
  Runtime runtime({.threads = 1});
  const RunHandle run = runtime.submit(g.compile());
  std::vector<Pendings::Entry> in_flight = pendings.take(16'384);
  (void)runtime.submit(doubling_plan(), {{"x", 1}}).get();
  EXPECT_EQ(in_flight.size() + pendings.size(), 16'384);
  for (std::size_t left = std::size_t{150} * 150;; in_flight = pendings.take(1)) {
    for (const auto& [done, value] : in_flight) done(value);
    left -= in_flight.size();
    if (left == 0) break;
  }
  EXPECT_TRUE(run.get().ok());
}

TEST_P(Async, AMapKeepsToItsConcurrency) {
  Pendings pendings;
  g.output("ys", g.map("each", g.constant(counting(30)), [&](Ref<Int> x) { return pendings.node(g, "call", x); },
                       {.concurrency = 3}));
  const RunHandle run = runtime.submit(g.compile());
  for (int round = 0; round < 10; ++round) {
    const auto in_flight = pendings.take(3);
    ASSERT_EQ(in_flight.size(), 3);
    for (const auto& [done, value] : in_flight) done(value);
  }
  EXPECT_EQ(run.get().get<Ints>("ys"), counting(30));
}

TEST_P(Async, AWaitingNodeHoldsNoOtherBackOnAnyRun) {
  Pendings pendings;
  const Ref<Int> one = g.constant(Int{1});
  const Ref<Int> first = pendings.node(g, "first", one);
  const Ref<Int> second = pendings.node(g, "second", g.node("cheap", plus_one, one));
  const auto finish = [&](Int /*after cheap work*/) { return 0; };
  g.output("y", g.node("sum", std::plus<Int>(), first, second).after(g.node("other", finish, one)));
  const Plan plan = g.compile();
  const std::jthread loop([&] {
    for (int round = 0; round < 100; ++round) {
      for (const auto& [done, value] : pendings.take(2)) done(value);
    }
  });
  for (int round = 0; round < 100; ++round) ASSERT_EQ(runtime.run(plan).get<Int>("y"), 3);
}

TEST_P(Async, GivesNothingOneValueOrSeveral) {
  const Node nothing = g.async_node("nothing", [](const Completion<>& done) { done(); });
  using Pair = std::tuple<Int, std::string>;
  const auto [number, text] =
      g.async_node<Pair>("pair", [](NodeContext& context, const Completion<Pair>& done) { done({4, context.node()}); });
  g.output("number", number.after(nothing));
  g.output("text", text);
  g.output("map",
           g.async_node<Map>("tagged", [](const Completion<Map>& done) { done(Map{{"$tags", "t"}, {"k", 1}}); }));
  const Result result = run();
  EXPECT_EQ(result.get<Int>("number"), 4);
  EXPECT_EQ(result.get<std::string>("text"), "g.pair");
  EXPECT_EQ(result.get<Map>("map"), (Map{{"k", 1}}));
  EXPECT_THAT(result.state().tags(), ElementsAre("t"));
}

TEST_P(Async, ASecondCompletionIsRefused) {
  Pendings pendings;
  const RunHandle run = runtime.submit(pending_plan(pendings), {{"x", 1}});
  const Completion<Int> done = pendings.take_one();
  std::atomic<int> accepted = 0;
  on_threads(4, [&](int thread) { accepted += done(7) && thread >= 0 ? 1 : 0; });
  EXPECT_FALSE(done.fail("too late"));
  EXPECT_EQ(accepted, 1);
  EXPECT_EQ(run.get().get<Int>("y"), 7);
}

TEST_P(Async, EveryWayToFailIsReported) {
  g.output("how", g.map_collect("each", g.constant(counting(5)), [&](Ref<Int> x) {
    return g.async_node<Int>(
        "call",
        [](const Completion<Int>& done, Int way) {
          if (way == 0) done.fail(std::runtime_error("refused"));
          if (way == 4) done(2.75);
          if (way == 1) done(1);
          if (way == 1 || way == 2) throw std::runtime_error("thrown");
        },
        x);
  }));
  const Result result = run();
  std::vector<std::string> errors;
  for (const Outcome<Int>& outcome : result.get<Collected<Int>>("how"))
    errors.push_back(outcome.ok() ? "ok" : outcome.error()->message());
  EXPECT_THAT(errors, ElementsAre("refused", "thrown", "thrown", "its Completion was destroyed without being called",
                                  HasSubstr("2.75")));
}

TEST(AsyncAfterItsRun, ALateCompletionIsHarmlessAndItsInputsAreStillThere) {
  std::optional<Completion<Int>> kept;
  const std::string* input = nullptr;
  {
    Graph g("g");
    g.map("each", g.input<std::vector<std::string>>("texts"), [&](Ref<std::string> text) {
      g.async_node<Int>(
           "call",
           [&](const Completion<Int>& done, const std::string& given) {
             kept = done;
             input = &given;
           },
           text)
          .timeout(1ms)
          .uses("db");
    });
    const Result result =
        Runtime({.resources = {{"db", 1}}}).run(g.compile(), {{"texts", std::vector{std::string(100, 'x')}}});
    EXPECT_EQ(error_of(result), "g.each.call at [0]: timed out after 1 ms");
    EXPECT_TRUE(result.error()->timed_out());
    EXPECT_EQ(result.status(), RunStatus::failed);
  }
  ASSERT_TRUE(kept.has_value());
  const Completion<Int> done = kept.value_or(*kept);  // NOLINT(bugprone-unchecked-optional-access)
  EXPECT_EQ(*input, std::string(100, 'x'));
  EXPECT_TRUE(done.stop_token().stop_requested());
  EXPECT_EQ(done.node_context().idempotency_key(), done.node_context().request_id() + "/g.each.call/[0]");
  done.node_context().add_tag("late");
  EXPECT_FALSE(done(1));
}

TEST_P(Async, ACancelDoesNotWaitForACompletionThatNeverComes) {
  Pendings pendings;
  const RunHandle run = runtime.submit(pending_plan(pendings), {{"x", 1}});
  const Completion<Int> done = pendings.take_one();
  run.cancel();
  EXPECT_EQ(error_of(run.get()), "g.call at main: cancelled");
  EXPECT_TRUE(done.stop_token().stop_requested());
}

TEST_P(Blocking, MoreNodesBlockAtOnceThanThereAreWorkers) {
  Latch together(20);
  g.output("met", g.map("each", g.constant(counting(20)), [&](Ref<Int> /*x*/) {
    return g.node("meet", [&] { return together.arrive_and_wait(); }).blocking();
  }));
  EXPECT_EQ(run().get<std::vector<bool>>("met"), std::vector<bool>(20, true));
}

TEST_P(Blocking, ThePoolIsBoundedAndATimeoutLeavesOutItsQueue) {
  Runtime bounded({.threads = GetParam(), .limits = {.blocking_threads = 3}});
  Crowd crowd;
  std::mutex mutex;
  std::set<std::thread::id> threads;
  g.output("ys", g.map("each", g.constant(counting(200)), [&](Ref<Int> x) {
    return g
        .node(
            "visit",
            [&](Int value) {
              const Int result = crowd.visit(value);
              const std::lock_guard lock(mutex);
              threads.insert(std::this_thread::get_id());
              return result;
            },
            x)
        .blocking()
        .timeout(60s);
  }));
  EXPECT_EQ(bounded.run(g.compile()).get<Ints>("ys"), counting(200));
  EXPECT_LE(crowd.most(), 3);
  EXPECT_LE(threads.size(), 3);
}

TEST_P(Blocking, AnAbandonedNodeKeepsItsInputsAndTheRuntimeWaitsForIt) {
  Latch may_return;
  std::string seen;
  g.node(
       "stuck",
       [&](NodeContext& context, const std::string& text) {
         may_return.wait();
         seen = text + ' ' + context.node() + (context.stop_token().stop_requested() ? " stopped" : "");
       },
       g.node("make", [] { return std::string("input"); }))
      .blocking()
      .timeout(20ms);
  EXPECT_EQ(error_of(run()), "g.stuck at main: timed out after 20 ms");
  may_return.count_down();
  runtime.shutdown();
  EXPECT_EQ(seen, "input g.stuck stopped");
}

TEST_P(Blocking, NestedRunsOfBlockingNodesDoNotDeadlockAFullPool) {
  Runtime bounded({.threads = GetParam(), .limits = {.blocking_threads = 2}});
  Graph inner("inner");
  inner.output("y", inner.node("twice", twice, inner.input<Int>("x")).blocking());
  Crowd outer_nodes;
  g.output("ys", g.map("each", g.constant(counting(6)), [&](Ref<Int> x) {
    return g
        .node(
            "nested",
            [&, plan = inner.compile()](Int value) {
              outer_nodes.enter();
              const Int result = bounded.run(plan, {{"x", value}}).get<Int>("y");
              outer_nodes.leave();
              return result;
            },
            x)
        .blocking();
  }));
  EXPECT_THAT(bounded.run(g.compile()).get<Ints>("ys"), ElementsAre(0, 2, 4, 6, 8, 10));
  EXPECT_LE(outer_nodes.most(), 2);
}

TEST_P(Resource, SizeTwoHoldsOverFiftyRunsOfNestedMaps) {
  Runtime shared({.threads = GetParam(), .resources = {{"db", 2}, {"cache", 3}}});
  Crowd crowd;
  const auto visit = [&](Int value) { return crowd.visit(value, 10us); };
  const Ref<Ints> xs = g.constant(counting(3));
  g.output("ys", g.map("rows", xs, [&](Ref<Int> /*row*/) {
    return g.map("cells", xs, [&](Ref<Int> x) {
      const Ref<Int> plain = g.node("plain", visit, x).uses("db").uses("cache");
      const Ref<Int> blocking = g.node("blocking", visit, x).uses("cache").uses("db").blocking();
      const auto start = [&](const Completion<Int>& done, Int a, Int b) { done(crowd.visit(a + b, 10us)); };
      return g.async_node<Int>("async", start, plain, blocking).uses("db");
    });
  }));
  const Plan plan = g.compile();
  std::vector<RunHandle> runs;
  for (int i = 0; i < 49; ++i) runs.push_back(shared.submit(plan));  // NOLINT(performance-inefficient-vector-operation)
  const std::vector<Ints> expected(3, Ints{0, 2, 4});
  EXPECT_EQ(shared.run(plan).get<std::vector<Ints>>("ys"), expected);
  for (const RunHandle& run : runs) EXPECT_EQ(run.get().get<std::vector<Ints>>("ys"), expected);
  EXPECT_LE(crowd.most(), 2);
}

TEST_P(Resource, RunsTakeTurnsSoAShortOneDoesNotWaitForAWholeMap) {
  Runtime shared({.threads = 1, .resources = {{"db", 1}}});
  Pendings pendings;
  std::atomic<int> arrived = 0;
  g.map("each", g.input<Ints>("xs"),
        [&](Ref<Int> x) { pendings.node(g, "call", x).uses("db").after(g.node("arrive", [&] { ++arrived; })); });
  const RunHandle long_run = shared.submit(g.compile(), {{"xs", counting(100)}});
  ASSERT_TRUE(eventually([&] { return arrived == 100; }));
  const RunHandle short_run = shared.submit(g.compile(), {{"xs", Ints{-1}}});
  ASSERT_TRUE(eventually([&] { return arrived == 101; }));
  (void)shared.submit(doubling_plan(), {{"x", 1}}).get();  // so the one thread has finished queuing
  Ints order;
  while (order.size() < 3) {
    const auto [done, value] = pendings.take(1).at(0);
    order.push_back(value);
    done(value);
  }
  EXPECT_THAT(order, testing::Contains(-1));
  shared.shutdown();  // the long run still uses `pendings`
}

TEST_P(Resource, AnAbandonedAttemptHoldsItUntilItLetsGoAndAWaiterCanBeCancelled) {
  Runtime shared({.threads = GetParam(), .resources = {{"db", 1}}});
  Pendings pendings;
  g.output("y", pendings.node(g, "call", g.constant(Int{1})).uses("db"));
  const RunHandle abandoned = shared.submit(g.compile());
  const Completion<Int> late = pendings.take_one();
  abandoned.cancel();
  abandoned.wait();
  EXPECT_TRUE(shared.run(g.compile(), {}, {.deadline = in(10ms)}).error()->timed_out());
  EXPECT_EQ(pendings.size(), 0);
  const RunHandle next = shared.submit(g.compile());
  EXPECT_FALSE(late(1));
  pendings.take_one()(2);
  EXPECT_EQ(next.get().get<Int>("y"), 2);
}

TEST_P(Resource, ANestedRunIsRefusedIfItsCallerHoldsWhatItNeeds) {
  Runtime shared({.threads = GetParam(), .resources = {{"db", 2}}});
  Graph inner("inner");
  inner.node("query", [] {}).uses("db");
  const auto nested = [&, plan = inner.compile()] { return shared.run(plan).ok(); };
  g.output("plain", g.node("plain", nested).uses("db"));
  g.output("blocking", g.node("blocking", nested).uses("db").blocking());
  g.output("free", g.node("free", nested));
  const Result result = shared.run(g.compile());
  for (const char* name : {"plain", "blocking"})
    EXPECT_THAT(thrown([&] { (void)result.get<bool>(name); }), HasSubstr("which the node that runs it holds"));
  EXPECT_TRUE(result.get<bool>("free"));
}

// The place goes to a task of the outer run, whose only thread is inside the nested one.
TEST_P(Resource, ANestedRunGetsAResourceThatItsCallersSiblingsQueueFor) {
  Runtime shared({.threads = GetParam(), .resources = {{"db", 1}}});
  Graph inner("inner");
  inner.node("query", [] {}).uses("db");
  Crowd crowd;
  g.map("each", g.constant(counting(6)), [&](Ref<Int> x) {
    g.node("query", [&](Int value) { return crowd.visit(value); }, x).uses("db").blocking();
    g.node("nested", [&, plan = inner.compile()] { return shared.run(plan).ok(); });
  });
  EXPECT_TRUE(shared.run(g.compile()).ok());
  EXPECT_TRUE(shared.submit(g.compile()).get().ok());
}

// On one thread the failure is noted before the next holder of the resource can start.
TEST(FailedMap, MakesNoneOfTheCallsThatWereQueued) {
  Runtime runtime({.threads = 1, .limits = {.blocking_threads = 1}, .resources = {{"db", 1}}});
  for (const bool uses_resource : {false, true}) {
    Graph g("g");
    Latch queued(200);
    std::atomic<int> calls = 0;
    g.map("each", g.constant(counting(200)), [&](Ref<Int> x) {
      const Node call = g.node(
                             "call",
                             [&](Int value) {
                               ++calls;
                               queued.wait();
                               // Later calls let the one worker catch up.
                               if (value != 0) runtime.submit(doubling_plan(), {{"x", 1}}).wait();
                               refuse(value);
                             },
                             x)
                            .blocking()
                            .after(g.node("arrive", [&] { queued.count_down(); }));
      if (uses_resource) call.uses("db");
    });
    EXPECT_EQ(error_of(runtime.submit(g.compile()).get()), "g.each.call at [0]: refused 0");
    EXPECT_LT(calls, 100);
  }
}

TEST_P(Resource, AnUnknownOneIsRefusedByName) {
  Runtime shared({.resources = {{"database", 2}}});
  g.node("query", [] {}).uses("databse");
  EXPECT_EQ(thrown<ResourceError>([&] { shared.submit(g.compile()); }),
            R"(g uses the resource "databse", which is not in RuntimeOptions::resources; did you mean "database"?)");
}

}  // namespace
}  // namespace cellflow
