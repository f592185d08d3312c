// Graph::in_order().
#include <atomic>

#include "support/fixture.hpp"

namespace cellflow {
namespace {

AT_THREADS(Stages, 1, 2, 8);

Int slowly_at_times(Int x) {
  if (x % 7 == 0) keep_busy(30us);
  return x;
}

// Gives the sum of the items so far.
Ref<Int> running_sum(Graph& g, const Ref<Int>& x, const std::function<Int(Int, Int)>& add = std::plus()) {
  return g.in_order("sum", carry(Int{0}), [&](const Ref<Int>& before) {
    const auto next = g.node("add", add, before, x);
    return carry(next).yield(next);
  });
}

Source<Int> numbers_below(Int end) {
  return Source<Int>([end, next = Int{0}]() mutable { return next < end ? std::optional(next++) : std::nullopt; });
}

TEST_P(Stages, SeeTheItemsOneAtATimeInOrderAndStartAfreshEachTime) {
  Ints seen;
  const auto row = [&](const Ref<Int>& x) {
    const auto sum = running_sum(g, g.node("before", slowly_at_times, x));
    g.in_order("log", [&] { g.node("push", [&](Int v) { seen.push_back(v); }, sum); });
    return g.node("after", slowly_at_times, sum);
  };
  g.output("sums", g.for_each("twice", g.constant(counting(2)), [&](const Ref<Int>& /*round*/) {
    return g.map("each", g.constant(counting(1500)), row);
  }));
  Ints sums = counting(1500);
  std::partial_sum(sums.begin(), sums.end(), sums.begin());
  EXPECT_THAT(run().get<std::vector<Ints>>("sums"), ElementsAre(sums, sums));
  EXPECT_EQ(Ints(seen.begin() + 1500, seen.end()), sums);
}

TEST_P(Stages, HoldNoThreadWhileTheItemsBeforeThemWait) {
  constexpr Int count = 200;
  std::mutex mutex;
  std::vector<std::pair<Completion<Int>, Int>> waiting;
  const auto wait_for_all = [&](const Completion<Int>& done, Int x) {
    const std::lock_guard lock(mutex);
    waiting.emplace_back(done, x);
    if (std::ssize(waiting) < count) return;
    std::ranges::reverse(waiting);
    for (const auto& [finish, item] : waiting) finish(item);
  };
  g.output("sums", g.map("each", g.constant(counting(count)), [&](const Ref<Int>& x) {
    return running_sum(g, g.async_node<Int>("wait", wait_for_all, x));
  }));
  EXPECT_EQ(run().get<Ints>("sums").back(), count * (count - 1) / 2);
}

TEST_P(Stages, LetOnlyAFewItemsStartBehindASlowOne) {
  std::atomic<Int> started = 0;
  Int most_ahead = 0;
  const auto add = [&](Int sum, Int x) {
    keep_busy(200us);
    most_ahead = std::max(most_ahead, started - x);
    return sum;
  };
  g.map("each", g.constant(counting(100)),
        [&](const Ref<Int>& x) { running_sum(g, g.node("start", [&](Int v) { return ++started * 0 + v; }, x), add); });
  EXPECT_TRUE(run().ok());
  EXPECT_LE(most_ahead, 4 * runtime.threads());
}

TEST_P(Stages, EndWithTheLowestFailureWhereverItIs) {
  for (const std::string where : {"before", "sum.add", "after"}) {
    Graph graph("g");
    const auto check = [where](const char* place, Int x) {
      return where == place && x >= 40 ? refuse(x) : slowly_at_times(x);
    };
    const auto body = [&](const Ref<Int>& x) {
      const auto item = graph.node("before", [check](Int v) { return check("before", v); }, x);
      const auto same = running_sum(graph, item, [check](Int /*sum*/, Int v) { return check("sum.add", v); });
      return graph.node("after", [check](Int v) { return check("after", v); }, same);
    };
    const auto in_map = graph.map("each", graph.constant(counting(300)), body);
    EXPECT_EQ(error_of(runtime.run(graph.compile())), "g.each." + where + " at [40]: refused 40");
    graph.output("covered", in_map.fallback(Ints()));
    graph.stream("flow", graph.input<Source<Int>>("in"), body, graph.constant(Sink<Int>([](Int /*value*/) {})),
                 {.batch = 9});
    for (int again = 0; again < 20; ++again)
      EXPECT_EQ(error_of(runtime.run(graph.compile(), {{"in", numbers_below(300)}})),
                "g.flow." + where + " at [40]: refused 40");
  }
}

TEST_P(Stages, PassOverACollectedFailureAndTakeItInOnAResume) {
  bool fails = true;
  const auto outcomes = g.map_collect("each", g.constant(counting(6)), [&](const Ref<Int>& x) {
    const auto item = g.node("before", [&](Int v) { return fails && v == 1 ? refuse(v) : v; }, x);
    return running_sum(g, item, [&](Int sum, Int v) { return fails && v == 3 ? refuse(v) : sum + v; });
  });
  g.output("last", g.node("last", [](const Collected<Int>& all) { return all[5].value(); }, outcomes));
  EXPECT_EQ(run({}, {.request_id = "r", .durable = true}).get<Int>("last"), 11);
  fails = false;
  EXPECT_EQ(runtime.resume(g.compile(), "r").get<Int>("last"), 15);
}

TEST_P(Stages, GiveANodeAnotherKeyIfAResumeChangesWhatItIsCarried) {
  bool fails = true;
  std::vector<std::string> keys;
  g.map_collect("each", g.constant(counting(2, 1)), [&](const Ref<Int>& x) {
    const auto item = g.node("before", [&](Int v) { return fails && v == 1 ? refuse(v) : v; }, x);
    const auto add = [&](NodeContext& node, Int sum, Int v) {
      if (v == 2) keys.push_back(node.idempotency_key());
      return sum + v;
    };
    return g.in_order("sum", carry(Int{0}), [&](const Ref<Int>& before) {
      const auto next = g.node("add", add, before, item);
      return carry(next).yield(next);
    });
  });
  EXPECT_TRUE(run({}, {.request_id = "r", .durable = true}).ok());
  fails = false;
  EXPECT_TRUE(runtime.resume(g.compile(), "r").ok());
  ASSERT_EQ(keys.size(), 2U);
  EXPECT_NE(keys[0], keys[1]);
}

TEST_P(Stages, KeepLaterItemsBehindOneThatIsPaused) {
  g.output("sums", g.map("each", g.constant(counting(3)),
                         [&](const Ref<Int>& x) { return running_sum(g, g.pause<Int>("ask", x)); }));
  EXPECT_EQ(run({}, {.request_id = "r"}).pauses().size(), 3U);
  const Result second =
      runtime.resume(g.compile(), "r", {.answers = {{"g.each.ask", "[0]", 1}, {"g.each.ask", "[2]", 100}}});
  EXPECT_EQ(second.status(), RunStatus::paused);
  EXPECT_THAT(runtime.resume(g.compile(), "r", {.answers = {{"g.each.ask", "[1]", 10}}}).get<Ints>("sums"),
              ElementsAre(1, 11, 111));
}

TEST_P(Stages, WorkAcrossTheBatchesOfAStreamAndEndWhenItsSinkFailsOrItIsCancelled) {
  g.stream("each", g.input<Source<Int>>("in"),
           [&](const Ref<Int>& x) { return running_sum(g, g.node("before", slowly_at_times, x)); },
           g.input<Sink<Int>>("out"), {.window = 40, .batch = 7});
  Int last = 0;
  EXPECT_TRUE(run({{"in", numbers_below(1000)}, {"out", Sink<Int>([&](Int sum) { last = sum; })}}).ok());
  EXPECT_EQ(last, 499'500);
  for (Int at = 0; at < 2000; at += 100) {
    const Sink<Int> failing([at](Int sum) { return sum >= at ? refuse(at) : sum; });
    EXPECT_THAT(error_of(run({{"in", numbers_below(1000)}, {"out", failing}})), HasSubstr("refused"));
    std::stop_source stop;
    const Sink<Int> stopping([&](Int sum) { return sum >= at && stop.request_stop(); });
    EXPECT_EQ(run({{"in", numbers_below(1000)}, {"out", stopping}}, {.stop_token = stop.get_token()}).status(),
              RunStatus::cancelled);
  }
}

TEST(StagesThatCannotWork, AreRefusedByName) {
  const auto refusal = [](const std::function<void(Graph&, const Ref<Int>&)>& body) {
    Graph g("g");
    return thrown<GraphError>([&] {
      g.map_collect("each", g.constant(Ints()), [&](const Ref<Int>& x) { body(g, x); });
      g.compile();
    });
  };
  EXPECT_THAT(refusal([](Graph& g, auto& x) { g.subgraph("s", [&] { running_sum(g, x); }); }),
              HasSubstr("g.each.s.sum: in_order() must be directly"));
  EXPECT_THAT(refusal([](Graph& g, auto& x) { running_sum(g, x).retry(1); }), HasSubstr("cannot apply to a stage"));
  EXPECT_THAT(refusal([](Graph& g, auto& x) { g.in_order("s", carry(x), [](const Ref<Int>& same) { return same; }); }),
              HasSubstr("start from a value outside g.each"));
  EXPECT_THAT(refusal([](Graph& g, auto& /*x*/) {
                g.in_order("s", carry(Int{0}), [&](const Ref<Int>& n) { return g.node("n", plus_one, n.take()); });
              }),
              HasSubstr("after an item has failed"));
}

}  // namespace
}  // namespace cellflow
