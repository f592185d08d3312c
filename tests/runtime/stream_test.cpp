#include "support/waiting.hpp"

namespace cellflow {
namespace {

AT_THREADS(Stream, 1, 2, 8);

Source<Int> up_to(Int end, std::atomic<Int>* read = nullptr) {
  return Source<Int>([end, read, next = Int{0}]() mutable {
    if (read != nullptr && next < end) ++*read;
    return next < end ? std::optional(next++) : std::nullopt;
  });
}

Sink<Int> into(Ints& taken) {
  return Sink<Int>([&taken](Int value) { taken.push_back(value); });
}

// From the input "in" to "out", giving "count".
Plan streaming(const std::function<Ref<Int>(Graph&, Ref<Int>)>& body, const StreamOptions& options = {}) {
  Graph g("g");
  g.output("count", g.stream(
                        "each", g.input<Source<Int>>("in"), [&](Ref<Int> x) { return body(g, x); },
                        g.input<Sink<Int>>("out"), options));
  return g.compile();
}

Ref<Int> unchanged(Graph& /*g*/, Ref<Int> x) { return x; }

TEST_P(Stream, KeepsTheOrderAtAnyBatchSize) {
  const auto uneven = [](NodeContext& context, Int x) {
    if (x % 97 == 0) keep_busy(200us);
    return static_cast<Int>(context.context().path()[0]) + 1;
  };
  for (const std::size_t batch : {1U, 7U, 256U}) {
    const Plan plan =
        streaming([&](Graph& graph, Ref<Int> x) { return graph.node("uneven", uneven, x); }, {.batch = batch});
    for (const Int size : {0, 1, 3000}) {
      Ints taken;
      EXPECT_EQ(runtime.run(plan, {{"in", up_to(size)}, {"out", into(taken)}}).get<Int>("count"), size);
      EXPECT_EQ(taken, counting(static_cast<std::size_t>(size), 1));
    }
  }
}

TEST_P(Stream, AStalledItemOrSinkStopsTheSourceAtTheWindow) {
  for (const bool sink_stalls : {false, true}) {
    Latch may_go_on;
    std::atomic<Int> read = 0;
    std::atomic<Int> taken = 0;
    Int most_ahead = 0;
    const Plan plan = streaming(
        [&](Graph& graph, Ref<Int> x) {
          return graph
              .node(
                  "stall", [&](Int value) { return value == 0 && !sink_stalls && !may_go_on.wait() ? -1 : value; }, x)
              .blocking();
        },
        {.window = 12, .batch = 4});
    const Sink<Int> sink([&](Int /*value*/) {
      may_go_on.wait();
      most_ahead = std::max(most_ahead, read - taken++);
    });
    const RunHandle run = runtime.submit(plan, {{"in", up_to(500, &read)}, {"out", sink}});
    ASSERT_TRUE(eventually([&] { return read >= 12; }));
    may_go_on.count_down();
    EXPECT_EQ(run.get().get<Int>("count"), 500);
    EXPECT_EQ(most_ahead, 12);
  }
}

TEST_P(Stream, ResultsReachTheSinkWhileTheSourceWaitsAndNoWorkerDoes) {
  Latch first_taken;
  const Source<Int> source([&, next = Int{0}]() mutable {
    return next == 0 || (next == 1 && first_taken.wait()) ? std::optional(next++) : std::nullopt;
  });
  const Sink<Int> sink([&](Int /*value*/) { first_taken.count_down(); });
  EXPECT_EQ(runtime.run(streaming(unchanged), {{"in", source}, {"out", sink}}).get<Int>("count"), 2);
}

TEST_P(Stream, AWholeWindowOfWaitingItemsIsInFlight) {
  Pendings pendings;
  Ints taken;
  const Plan plan =
      streaming([&](Graph& graph, Ref<Int> x) { return pendings.node(graph, "call", x); }, {.window = 50, .batch = 10});
  const RunHandle run = runtime.submit(plan, {{"in", up_to(100)}, {"out", into(taken)}});
  for (int round = 0; round < 2; ++round) {
    for (const auto& [done, value] : pendings.take(50)) done(value);
  }
  EXPECT_TRUE(run.get().ok());
  EXPECT_EQ(taken, counting(100));
}

TEST_P(Stream, FailsWithItsLowestIndexAfterDeliveringAllBeforeIt) {
  for (const std::size_t batch : {1U, 16U, 500U}) {
    const Plan plan = streaming(
        [](Graph& graph, Ref<Int> x) {
          return graph.node(
              "check", [](Int value) { return value >= 37 && value % 2 == 1 ? refuse(value) : value; }, x);
        },
        {.batch = batch});
    Ints taken;
    EXPECT_EQ(error_of(runtime.run(plan, {{"in", up_to(INT64_MAX)}, {"out", into(taken)}})),
              "g.each.check at [37]: refused 37");
    EXPECT_EQ(taken, counting(37));
  }
}

TEST_P(Stream, CollectsFailuresInBatchesOfTextsThatCannotBeCopied) {
  using Text = std::unique_ptr<std::string>;
  g.stream_collect("each", g.input<Source<Ints>>("in"),
                   [&](Ref<Ints> group) {
                     return g.node(
                         "join",
                         [](const Ints& xs) {
                           return std::make_unique<std::string>(std::to_string(xs[0] == 2 ? refuse(2) : xs.back()));
                         },
                         group);
                   },
                   g.input<Sink<Outcome<Text>>>("out"), {.batch = 2});
  std::string seen;
  const auto sink = Sink<Outcome<Text>>::batches([&](const std::vector<Outcome<Text>>& outcomes) {
    for (const Outcome<Text>& outcome : outcomes)
      seen += (outcome.ok() ? *outcome.value() : outcome.error()->what()) + ' ';
    seen += '|';
  });
  EXPECT_TRUE(run({{"in", up_to(5).grouped(2)}, {"out", sink}}).ok());
  EXPECT_EQ(seen, "1 g.each.join at [1]: refused 2 |4 |");
}

TEST_P(Stream, AFailureOfTheSourceOrTheSinkIsTheStreams) {
  const Plan plan = streaming(unchanged, {.batch = 4});
  Ints taken;
  const Source<Int> failing([next = Int{0}]() mutable { return std::optional(next < 6 ? next++ : refuse(next)); });
  EXPECT_EQ(error_of(runtime.run(plan, {{"in", failing}, {"out", into(taken)}})), "g.each at main: refused 6");
  EXPECT_EQ(taken, counting(6));

  const auto stuck = Source<Int>::batches([first = true](std::size_t /*most*/, const std::stop_token& stop) mutable {
    if (!std::exchange(first, false)) wait_for_stop(stop);
    return Ints{9};
  });
  EXPECT_EQ(error_of(runtime.run(plan, {{"in", stuck}, {"out", Sink<Int>(refuse)}})), "g.each at main: refused 9");

  const auto generous = Source<Int>::batches([](std::size_t most) { return counting(most + 1); });
  EXPECT_THAT(error_of(runtime.run(plan, {{"in", generous}, {"out", into(taken)}})),
              HasSubstr("gave 5 items when it was asked for at most 4"));
}

TEST_P(Stream, ASourceThatEndsBecauseOfACancelIsNotASuccess) {
  Latch waiting;
  const Source<Int> source([&](const std::stop_token& stop) {
    waiting.count_down();
    eventually([&] { return stop.stop_requested(); });
    return std::optional<Int>();
  });
  Ints taken;
  const RunHandle run = runtime.submit(streaming(unchanged), {{"in", source}, {"out", into(taken)}});
  ASSERT_TRUE(waiting.wait());
  run.cancel();
  EXPECT_EQ(error_of(run.get()), "g.each at main: cancelled");
}

TEST_P(Stream, ASinkThatReturnsBecauseOfACancelIsNotASuccessNorCalledAgain) {
  std::stop_source stop;
  std::atomic<Int> read = 0;
  int calls = 0;
  const Sink<Int> sink([&](Int /*value*/) {
    eventually([&] { return read == 20; });
    ++calls;
    stop.request_stop();
  });
  const Result result = runtime.run(streaming(unchanged, {.batch = 3}), {{"in", up_to(20, &read)}, {"out", sink}},
                                    {.stop_token = stop.get_token()});
  EXPECT_EQ(result.status(), RunStatus::cancelled);
  EXPECT_EQ(calls, 1);
}

TEST(Source, ThatWasStoppedInTheMiddleOfABatchGoesOn) {
  std::stop_source stop;
  const Source<Int> source(
      [&, next = Int{0}]() mutable { return next == 2 && stop.request_stop() ? std::nullopt : std::optional(next++); });
  EXPECT_THAT(source.read(4, stop.get_token()), ElementsAre(0, 1));
  EXPECT_THAT(source.read(2), ElementsAre(2, 3));
}

TEST_P(Stream, CannotBeDurableOrPause) {
  Ints taken;
  g.stream("each", g.constant(up_to(3)), std::identity(), g.constant(into(taken)));
  EXPECT_THAT(thrown<CheckpointError>([&] { (void)run({}, {.durable = true}); }),
              HasSubstr("cannot save the stream g.each"));
  EXPECT_THAT(
      thrown<GraphError>([] { streaming([](Graph& graph, Ref<Int> x) { return graph.pause<Int>("ask", x); }); }),
      HasSubstr("inside a stream"));
}

TEST_P(Stream, ACancelAtAnyMomentLeavesTheSinkAPrefix) {
  const Plan plan = streaming([](Graph& graph, Ref<Int> x) { return graph.node("same", std::identity(), x); },
                              {.window = 64, .batch = 8});
  for (int i = 0; i < 100; ++i) {
    Ints taken;
    const Result result = runtime.run(plan, {{"in", up_to(INT64_MAX)}, {"out", into(taken)}},
                                      {.deadline = in(std::chrono::microseconds(20 * i))});
    ASSERT_EQ(result.status(), RunStatus::cancelled);
    ASSERT_EQ(taken, counting(taken.size()));
  }
}

TEST_P(Stream, RunsAgainInsideALoopOnAPoolOfOneThread) {
  Runtime narrow({.threads = GetParam(), .limits = {.blocking_threads = 1}});
  Ints taken;
  g.output("counts", g.for_each("sizes", g.constant(Ints{3, 0, 40}), [&](Ref<Int> size) {
    return g.stream("each",
                    g.node(
                        "open", [](Int end) { return up_to(end); }, size),
                    [&](Ref<Int> x) { return g.node("add", std::plus<Int>(), x, size).blocking(); },
                    g.constant(into(taken)), {.window = 4});
  }));
  EXPECT_THAT(narrow.run(g.compile()).get<Ints>("counts"), ElementsAre(3, 0, 40));
  ASSERT_EQ(taken.size(), 43);
  EXPECT_EQ(taken.back(), 79);
}

TEST(StreamOptions, ThoseThatMakeNoSenseAreRefused) {
  EXPECT_THAT(thrown<GraphError>([] { streaming(unchanged, {.window = 2, .batch = 3}); }),
              HasSubstr("g.each: a stream's batch"));
  Graph g("g");
  const auto count = g.stream("each", g.input<Source<Int>>("in"), std::identity(), g.input<Sink<Int>>("out"));
  EXPECT_THAT(thrown<GraphError>([&] { count.retry(1); }), HasSubstr("cannot repeat a stream"));
}

}  // namespace
}  // namespace cellflow
