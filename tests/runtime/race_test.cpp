// Graph::race().
#include <atomic>

#include "support/stores.hpp"

namespace cellflow {
namespace {

AT_THREADS(Races, 1, 2, 8);

// A node that ends only when it is asked to stop.
Ref<Int> until_stopped(Graph& g, const char* name, Latch& stopped) {
  const auto wait = [&stopped](NodeContext& node) {
    eventually([&] { return node.stop_token().stop_requested(); });
    stopped.count_down();
    return Int{-1};
  };
  return g.node(name, wait).blocking();
}

Ref<Int> giving(Graph& g, const char* name, Int (*function)(Int), Int value) {
  return g.node(name, function, g.constant(value));
}

TEST_P(Races, TheFirstSuccessWinsAndTheLosersAreCancelled) {
  Latch started;
  Latch stopped;
  bool went_on = false;
  const auto slow = [&] {
    const auto begun = g.node("begin", [&](NodeContext& node) {
                          started.count_down();
                          eventually([&] { return node.stop_token().stop_requested(); });
                          stopped.count_down();
                        }).blocking();
    return g.node("go_on", [&] { return Int{went_on = true}; }).after(begun);
  };
  g.output("won", g.race(
                      "race", slow, [&] { return giving(g, "bad", refuse, 1); },
                      [&] { return g.node("quick", [&] { return Int{started.wait()} + 6; }).blocking(); }));
  const Result result = run();
  EXPECT_EQ(result.get<Int>("won"), 7);
  EXPECT_TRUE(result.ok() && stopped.wait() && !went_on);
  EXPECT_THAT(thrown([&] { result.state().get("g.race.begin", "done"); }), HasSubstr("another arm has won the race"));
  runtime.shutdown();
}

TEST_P(Races, ADelayedArmStartsAfterItsTimeOrAfterAFailureAndOtherwiseNever) {
  Latch stopped;
  std::atomic<int> backups = 0;
  const auto backup = [&] {
    return g.node("backup", [&] {
      ++backups;
      return Int{9};
    });
  };
  const auto start = std::chrono::steady_clock::now();
  g.output("unneeded", g.race("unneeded", [&] { return giving(g, "first", twice, 1); }, delayed(1h, backup)));
  g.output("early", g.race("early", [&] { return giving(g, "first", refuse, 1); }, delayed(1h, backup)));
  g.output("late", g.race("late", [&] { return until_stopped(g, "first", stopped); }, delayed(30ms, backup)));
  g.output("plain", g.race("plain", delayed(1h, [] { return 1; }), delayed(1ms, [] { return 2; })));
  const Result result = run();
  EXPECT_GE(std::chrono::steady_clock::now() - start, 30ms);
  EXPECT_THAT(
      (Ints{result.get<Int>("unneeded"), result.get<Int>("early"), result.get<Int>("late"), result.get<Int>("plain")}),
      ElementsAre(2, 9, 9, 2));
  EXPECT_EQ(backups, 2);
  runtime.shutdown();
}

TEST_P(Races, FailWithTheirFirstArmOrAreCancelledWithTheirRun) {
  g.race(
      "race", [&] { return giving(g, "first", refuse, 1).blocking(); }, [&] { return giving(g, "second", refuse, 2); });
  EXPECT_EQ(error_of(run()), "g.race.first at main: refused 1");

  Graph waiting("waiting");
  waiting.race("race", delayed(1h, [&] { return giving(waiting, "never", twice, 1); }),
               [&] { return giving(waiting, "bad", refuse, 1); });
  const Result result = runtime.run(waiting.compile(), {}, {.deadline = std::chrono::steady_clock::now() + 20ms});
  EXPECT_EQ(error_of(result), "waiting.race at main: the deadline has passed");
}

TEST_P(Races, RunInEveryIterationOfALoop) {
  const auto odd = [](Int x) { return x % 2 == 1 ? x : refuse(x); };
  const auto even = [](Int x) { return x % 2 == 0 ? x : refuse(x); };
  g.output("all", g.map("each", g.constant(counting(500)), [&](const Ref<Int>& x) {
    return g.race(
        "race", [&] { return g.node("odd", odd, x); }, [&] { return g.node("even", even, x); },
        delayed(1us, [&] { return x; }));
  }));
  EXPECT_EQ(run().get<Ints>("all"), counting(500));
}

TEST_P(Races, KeepTheirWinnerOnAResume) {
  bool first_fails = true;
  const auto first = [&] { return g.node("first", [&] { return first_fails ? refuse(1) : 1; }); };
  g.output("won", g.race("race", first, delayed(1h, [&] { return giving(g, "second", twice, 1); })));
  g.race("nothing", [&] { g.node("done", [] {}); });
  g.pause<bool>("ask");
  EXPECT_EQ(run({}, {.request_id = "r"}).get<Int>("won"), 2);
  first_fails = false;
  EXPECT_EQ(runtime.resume(g.compile(), "r", {.answers = {{"g.ask", "main", true}}}).get<Int>("won"), 2);
}

TEST(RacesThatCannotWork, AreRefusedByName) {
  const auto refusal = [](const std::function<void(Graph&)>& arm, Duration delay = {}) {
    Graph g("g");
    g.use_memory(Ledger().manager);
    return thrown<GraphError>([&] { g.race("r", delayed(delay, [&] { arm(g); })); });
  };
  EXPECT_THAT(refusal([](Graph& g) { g.pause<bool>("ask"); }),
              HasSubstr("g.r.ask: a pause or a sleep cannot be inside a race"));
  EXPECT_THAT(refusal([](Graph& g) { g.update("add", g.constant(Int{1})); }), HasSubstr("can only read memory"));
  EXPECT_THAT(refusal([](Graph& /*g*/) {}, -1s), HasSubstr("not negative"));
}

}  // namespace
}  // namespace cellflow
