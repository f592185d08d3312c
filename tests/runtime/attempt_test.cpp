// Timeouts, retries and fallbacks.
#include <set>

#include "support/database.hpp"
#include "support/waiting.hpp"

namespace cellflow {
namespace {

AT_THREADS(Attempts, 1, 2, 8);

Retry at_once(std::uint32_t retries) { return {.retries = retries, .backoff = 0s}; }

Int third_time_lucky(NodeContext& context, Int value) {
  if (context.attempt() < 3) throw std::runtime_error("attempt " + std::to_string(context.attempt()));
  return value + static_cast<Int>(context.last_failure()->message().size());
}

TEST_P(Attempts, EachHasASpanAndTheFallbackHasTheLast) {
  const support::Folder folder;
  Runtime traced({.threads = GetParam(), .trace = {.path = folder.path()}});
  const Ref<Int> one = g.constant(Int{1});
  g.output("lucky", g.node("lucky", third_time_lucky, one).retry({.retries = 5, .backoff = 1ms}).blocking());
  g.output("unlucky", g.node("unlucky", refuse, one).retry(at_once(1)).fallback(-1));
  const Result result = traced.run(g.compile());
  EXPECT_EQ(result.get<Int>("lucky"), 10);
  EXPECT_EQ(result.get<Int>("unlucky"), -1);
  EXPECT_TRUE(result.ok());
  traced.flush();
  EXPECT_THAT(
      support::Sql(folder.path()).rows("SELECT node, attempt, status, error, metadata FROM spans ORDER BY 1, 2"),
      ElementsAre("g.lucky|1|failed|attempt 1|NULL", "g.lucky|2|failed|attempt 2|NULL", "g.lucky|3|ok|NULL|NULL",
                  "g.unlucky|1|failed|refused 1|NULL", "g.unlucky|2|failed|refused 1|NULL",
                  R"(g.unlucky|3|ok|NULL|{"fallback":true})"));
}

TEST_P(Attempts, TheLastFailureIsTheNodesAndAPredicateCanEndThemEarly) {
  const Ref<Int> one = g.constant(Int{1});
  g.output("spent", g.node("spent", third_time_lucky, one).retry(at_once(1)));
  const Retry only_first{.backoff = 0s,
                         .when = [](const Failure& failure) { return failure.message() == "attempt 1"; }};
  g.output("picky", g.node("picky", third_time_lucky, one).retry(only_first));
  const Result result = run();
  EXPECT_EQ(error_of(result), "g.spent at main: attempt 2");
  EXPECT_EQ(thrown([&] { (void)result.get<Int>("picky"); }), "g.picky at main: attempt 2");
}

TEST_P(Attempts, ABackoffHoldsNoThreadAndEndsWithACancel) {
  Latch failed(50);
  g.map("each", g.constant(counting(50)), [&](Ref<Int> x) {
    g.node(
         "flaky",
         [&](Int value) {
           failed.count_down();
           return refuse(value);
         },
         x)
        .retry({.backoff = 1h, .max_backoff = 1h})
        .fallback(0);
  });
  const RunHandle run = runtime.submit(g.compile());
  ASSERT_TRUE(failed.wait());
  EXPECT_TRUE(runtime.submit(doubling_plan(), {{"x", 1}}).get().ok());
  EXPECT_FALSE(run.done());
  run.cancel();
  EXPECT_EQ(run.get().status(), RunStatus::cancelled);
}

// Only lower bounds, which no slow machine can break.
TEST(Backoff, GrowsUpToItsLimitAndJitterSpreadsIt) {
  Graph g("g");
  g.node("steady", refuse, g.constant(Int{1}))
      .retry({.retries = 3, .backoff = 2ms, .factor = 1000, .max_backoff = 8ms, .jitter = 0});
  const std::vector<Span> spans = Runtime({.trace = {.level = TraceLevel::memory}}).run(g.compile()).state().spans();
  ASSERT_EQ(spans.size(), 4);
  EXPECT_GE(spans[1].start_ns - spans[0].start_ns, 2'000'000);
  EXPECT_GE(spans[3].start_ns - spans[1].start_ns, 16'000'000);

  std::vector<Int> order;
  Graph many("many");
  many.map("each", many.constant(counting(40)), [&](Ref<Int> x) {
    many.node(
            "flaky",
            [&](NodeContext& context, Int value) {
              context.attempt() == 1 ? (void)refuse(value) : order.push_back(value);
            },
            x)
        .retry({.backoff = 100ms, .jitter = 1});
  });
  ASSERT_TRUE(Runtime({.threads = 1}).run(many.compile()).ok());
  EXPECT_NE(order, counting(40));
}

TEST_P(Attempts, ATimeoutStopsAPlainNodeAndALateResultDoesNotCount) {
  g.output("polite", g.node("polite",
                            [](NodeContext& context) -> Int {
                              if (context.attempt() == 1) wait_for_stop(context.stop_token());
                              return context.last_failure()->timed_out() ? 1 : 0;
                            })
                         .timeout(200ms)
                         .retry(at_once(50)));
  g.output("late", g.node("late", [](NodeContext& context) {
                      return eventually([&] { return context.stop_token().stop_requested(); });
                    }).timeout(1500us));
  const Result result = run();
  EXPECT_EQ(result.get<Int>("polite"), 1);
  EXPECT_EQ(error_of(result), "g.late at main: timed out after 1500 us");
}

TEST_P(Attempts, AFallbackGivesTheSameAloneAndBesideEightSiblings) {
  const Ref<Int> x = g.input<Int>("x");
  const auto spare = [](NodeContext& context, Int value) {
    return context.last_failure()->message().size() + static_cast<std::size_t>(value);
  };
  g.output("y", g.node("next", plus_one, g.node("flaky", refuse, x).fallback(spare, x)));
  EXPECT_EQ(run({{"x", 3}}).get<Int>("y"), 13);
  for (int i = 0; i < 8; ++i) g.node("sibling" + std::to_string(i), [] { keep_busy(20us); });
  for (int i = 0; i < 100; ++i) {
    const Result result = run({{"x", 3}});
    ASSERT_TRUE(result.ok());
    ASSERT_EQ(result.get<Int>("y"), 13);
  }
}

TEST_P(Attempts, AFallbackCoversOnlyItsOwnNodeAndCanFailToo) {
  const Ref<Int> one = g.constant(Int{1});
  g.output("skipped", g.node("later", plus_one, g.node("earlier", refuse, one)).fallback(0));
  g.output("both", g.node("both", refuse, one).fallback(refuse, g.constant(Int{2})));
  g.output("ref", g.node("ref", refuse, one).fallback(g.node("spare", twice, one)));
  const auto [number, text] = g.node("pair", [](Int value) { return std::tuple(refuse(value), std::string()); }, one);
  number.fallback([] { return std::tuple(Int{7}, "seven"); });
  g.output("text", text.after(g.node("void", [] { refuse(0); }).fallback([] {})));
  const Result result = run();
  EXPECT_EQ(thrown([&] { (void)result.get<Int>("skipped"); }), "g.earlier at main: refused 1");
  EXPECT_EQ(thrown([&] { (void)result.get<Int>("both"); }), "g.both at main: refused 2");
  EXPECT_EQ(result.get<Int>("ref"), 2);
  EXPECT_EQ(result.get<std::string>("text"), "seven");
}

TEST_P(Attempts, ASubgraphIsRetriedAsAWholeAndStateShowsItsLastAttempt) {
  Runtime traced({.threads = GetParam(), .trace = {.level = TraceLevel::memory}});
  const Ref<Int> x = g.node("outside", plus_one, g.input<Int>("x"));
  g.output("ys", g.subgraph("part", [&] {
                    const auto token = g.node("token", [](NodeContext& context) { return Int{context.attempt()}; });
                    return g.map("each", g.constant(counting(2)), [&](Ref<Int> item) {
                      return g.node(
                          "use", [](Int a, Int b, Int c) { return a + b < 3 && b == 1 ? refuse(a) : (10 * a) + b + c; },
                          token, item, x);
                    });
                  }).retry(at_once(3)));
  const Result result = traced.run(g.compile(), {{"x", 99}}, {.keep_frames = true});
  EXPECT_THAT(result.get<Ints>("ys"), ElementsAre(120, 121));
  EXPECT_THAT(result.state().show(), HasSubstr("g.part.token.value [main] = 2"));
  EXPECT_EQ(result.state().cell("g.part.each.use", "value").status("[0]"), SlotStatus::not_retained);
  std::vector<std::string> spans;
  for (const Span& span : result.state().spans()) {
    if (span.node == "g.part" || span.node == "g.part.token")
      spans.push_back(span.node + std::to_string(span.attempt) + span.error);
  }
  EXPECT_THAT(spans, UnorderedElementsAre("g.part1g.part.each.use at [1]: refused 1", "g.part.token1", "g.part2",
                                          "g.part.token2"));
}

TEST_P(Attempts, ALoopsTimeoutStopsWhatIsInsideItAndNothingElse) {
  Pendings pendings;
  g.output("ys", g.map("rows", g.constant(counting(3)), [&](Ref<Int> row) {
    const auto inner =
        g.map("cells", g.constant(counting(2)), [&](Ref<Int> /*x*/) { return pendings.node(g, "call", row); });
    return g.node(
        "count", [](const Ints& cells, Int r) { return r + cells.at(0); }, inner.timeout(5ms).fallback(Ints{10}), row);
  }));
  g.while_loop(
       "ever", carry(Int{0}), [](Int) { return true; }, [&](Ref<Int> x) { return carry(x); },
       {.max_iterations = UINT64_MAX})
      .timeout(5ms);
  const Result result = run();
  EXPECT_THAT(result.get<Ints>("ys"), ElementsAre(10, 11, 12));
  EXPECT_EQ(error_of(result), "g.ever at main: timed out after 5 ms");
  EXPECT_EQ(result.status(), RunStatus::failed);
  for (const auto& [done, value] : pendings.take(0)) EXPECT_TRUE(done.stop_token().stop_requested());
}

TEST_P(Attempts, AResumeRepeatsNeitherASuccessNorAFallback) {
  std::atomic<int> calls = 0;
  bool broken = true;
  const auto flaky = [&](Int value) {
    ++calls;
    return broken ? refuse(value) : value;
  };
  const Ref<Int> one = g.constant(Int{1});
  const Ref<Int> a = g.node("a", flaky, one).fallback(10);
  const Ref<Int> b = g.subgraph("b", [&] { return g.node("inner", flaky, one); }).fallback(20);
  const Ref<Int> c = g.async_node<Int>("c", [&](const Completion<Int>& done) { done(30 + (0 * ++calls)); });
  g.output("y", g.node("last", flaky, g.node("sum", [](Int x, Int y, Int z) { return x + y + z; }, a, b, c)));
  ASSERT_EQ(error_of(run({}, {.request_id = "r", .durable = true})), "g.last at main: refused 60");
  broken = false;
  calls = 0;
  EXPECT_EQ(runtime.resume(g.compile(), "r").get<Int>("y"), 60);
  EXPECT_EQ(calls, 1);
}

// The first attempt saved `use` of token 1. The second saved token 2, and was stopped before `use`.
TEST_P(Attempts, AResumeDoesNotMixTwoAttemptsOfASubgraph) {
  std::stop_source stop;
  Int tokens = 0;
  g.output("y", g.subgraph("part", [&] {
                   const auto token = g.node("token", [&] {
                     if (++tokens == 2) stop.request_stop();
                     return tokens;
                   });
                   return g.node(
                       "check", [&](Int used) { return tokens == 1 ? refuse(used) : used; },
                       g.node("use", twice, token));
                 }).retry(at_once(1)));
  ASSERT_EQ(run({}, {.request_id = "r", .stop_token = stop.get_token(), .durable = true}).status(),
            RunStatus::cancelled);
  EXPECT_EQ(runtime.resume(g.compile(), "r").get<Int>("y"), 4);
}

TEST_P(Attempts, AResumeRestoresWhatReplacedAnEarlierAttemptsFallback) {
  const auto second_time = [](NodeContext& context, Int value) {
    return context.attempt() == 1 ? refuse(value) : value;
  };
  g.output("y", g.subgraph("outer", [&] {
                   const auto inner =
                       g.subgraph("inner", [&] { return g.node("f", second_time, g.constant(Int{42})); }).fallback(-1);
                   const auto total = g.reduce("total", g.constant(Ints{1}), 0, std::plus()).timeout(1h);
                   total.after(g.node("later", [] {}));
                   return g.node(
                       "check", [](Int value, Int more) { return value < 0 ? refuse(value) : value + more; }, inner,
                       total);
                 }).retry(at_once(1)));
  ASSERT_EQ(run({}, {.request_id = "r", .durable = true}).get<Int>("y"), 43);
  const std::size_t saved = runtime.checkpoints("r").size();
  EXPECT_EQ(runtime.resume(g.compile(), "r").get<Int>("y"), 43);
  EXPECT_EQ(runtime.checkpoints("r").size(), saved);
}

TEST_P(Attempts, RetriesAfterAResumeDoTheWorkAgainUnderNewKeys) {
  Int drafts = 0;
  std::set<std::string> keys;
  g.output("y", g.subgraph("part", [&] {
                   return g.node(
                       "check",
                       [&](NodeContext& context, Int draft) {
                         keys.insert(context.idempotency_key());
                         return draft < 3 ? refuse(draft) : draft;
                       },
                       g.node("draft", [&] { return ++drafts; }));
                 }).retry(at_once(1)));
  ASSERT_FALSE(run({}, {.request_id = "r", .durable = true}).ok());
  EXPECT_EQ(runtime.resume(g.compile(), "r").get<Int>("y"), 3);
  EXPECT_EQ(keys.size(), 3);
}

TEST(Policies, TakeAnyDurationAndTheDefaultRetry) {
  EXPECT_EQ(Duration(0.5s).nanoseconds(), 500ms);
  EXPECT_EQ(Duration(std::chrono::hours::max()).nanoseconds(), std::chrono::nanoseconds::max());
  Graph g("g");
  g.node("lucky", third_time_lucky, g.constant(Int{1})).retry({}).timeout(std::chrono::hours::max());
  EXPECT_TRUE(Runtime().run(g.compile()).ok());
}

TEST(Policies, ThoseThatCannotApplyAreRefusedByName) {
  Graph g("g");
  const Ref<Int> x = g.input<Int>("x");
  const Ref<Int> node = g.node("n", twice, x);
  Ref<Int> inner;
  const Ref<Int> part = g.subgraph("part", [&] { return inner = g.node("inner", twice, x); });
  const auto refusal = [](const std::function<void()>& action) { return thrown<GraphError>(action); };
  EXPECT_EQ(refusal([&] { x.blocking(); }), "blocking() is for nodes, and the input \"x\" of g is not one");
  EXPECT_THAT(refusal([&] { part.uses("db"); }), HasSubstr("g.part: uses() is for a node that is one function"));
  EXPECT_THAT(refusal([&] { node.timeout(0s); }), HasSubstr("g.n: timeout() needs a time above zero"));
  EXPECT_THAT(refusal([&] { node.retry(-1); }), HasSubstr("count"));
  EXPECT_THAT(refusal([&] { node.retry({.jitter = 2}); }), HasSubstr("jitter"));
  EXPECT_THAT(refusal([&] { node.retry({.factor = 0.5}); }), HasSubstr("factor"));
  EXPECT_THAT(refusal([&] { Node(node).fallback([] { return 1.5; }); }),
              HasSubstr("gives double, but the node gives "));
  EXPECT_THAT(refusal([&] { inner.fallback(1); }), HasSubstr("in the body that declares the node"));
  EXPECT_THAT(refusal([&] { node.fallback(inner); }), HasSubstr("outside the body"));
  EXPECT_THAT(refusal([&] { g.pause<Int>("ask").retry(1); }), HasSubstr("cannot apply to a pause"));
  EXPECT_THAT(refusal([&] { g.async_node("a", [](const Completion<>& /*done*/) {}).blocking(); }),
              HasSubstr("asynchronous"));
  node.fallback(node);
  EXPECT_THAT(refusal([&] { g.compile(); }), HasSubstr("cycle"));
}

TEST(Policies, APlanThatWasCompiledBeforeDoesNotChange) {
  Graph g("g");
  const Ref<Int> node = g.node("n", refuse, g.constant(Int{1})).retry(at_once(1));
  const Plan before = g.compile();
  node.fallback(0);
  Runtime runtime;
  EXPECT_FALSE(runtime.run(before).ok());
  EXPECT_TRUE(runtime.run(g.compile()).ok());
}

}  // namespace
}  // namespace cellflow
