// Rate limits and micro-batches of C++ nodes.
#include <algorithm>

#include "support/waiting.hpp"

namespace cellflow {
namespace {

using Clock = std::chrono::steady_clock;

AT_THREADS(RateLimits, 1, 8);
AT_THREADS(BatchNodes, 1, 8);

// When each call began.
class Starts {
 public:
  Int note(Int value) {
    const std::lock_guard lock(mutex_);
    times_.push_back(Clock::now());
    return value;
  }

  // A slow machine can only make a call later, so the tests ask only that no call comes early.
  Clock::duration until_call(std::size_t number) {
    const std::lock_guard lock(mutex_);
    return times_.at(number) - beginning_;
  }

  std::size_t count() {
    const std::lock_guard lock(mutex_);
    return times_.size();
  }

 private:
  const Clock::time_point beginning_ = Clock::now();
  std::mutex mutex_;
  std::vector<Clock::time_point> times_;
};

Ints doubled(Ints values) {
  std::ranges::transform(values, values.begin(), twice);
  return values;
}

template <class Body>
void map_over_xs(Graph& g, Body body, const MapOptions& options = {}) {
  g.output("ys", g.map("each", g.input<Ints>("xs"), body, options));
}

TEST_P(RateLimits, HoldAcrossNodesAndIterations) {
  const RateLimit limit({.requests = {{4, 40ms}}});
  Starts starts;
  map_over_xs(g, [&](Ref<Int> x) {
    const auto note = [&](Int value) { return starts.note(value); };
    const Ref<Int> first = g.node("first", note, x).rate_limit(limit);
    return g.node("second", note, first).blocking().rate_limit(limit);
  });
  EXPECT_EQ(run({{"xs", counting(8)}}).get<Ints>("ys"), counting(8));
  for (std::size_t call = 0; call < 16; ++call) EXPECT_GE(starts.until_call(call), call / 4 * 40ms) << call;
}

TEST_P(RateLimits, EveryWindowHolds) {
  const RateLimit limit({.requests = {{1, 5ms}, {3, 100ms}}});
  Starts starts;
  map_over_xs(
      g, [&](Ref<Int> x) { return g.node("ask", [&](Int value) { return starts.note(value); }, x).rate_limit(limit); });
  ASSERT_TRUE(run({{"xs", counting(4)}}).ok());
  EXPECT_GE(starts.until_call(2), 10ms);
  EXPECT_GE(starts.until_call(3), 100ms);
}

TEST_P(RateLimits, CountTheTokensThatNodesReport) {
  const RateLimit limit({.tokens = {{100, 80ms}}});
  Starts starts;
  const auto ask = [&](NodeContext& context, Int value) {
    context.report_usage({.prompt_tokens = 70, .completion_tokens = 30});
    return starts.note(value);
  };
  const Ref<Int> first = g.node("first", ask, g.input<Int>("x")).rate_limit(limit);
  g.output("y", g.node("second", ask, first).rate_limit(limit));
  ASSERT_TRUE(run({{"x", 1}}).ok());
  EXPECT_GE(starts.until_call(1), 80ms);
}

TEST_P(RateLimits, APauseHoldsARetryBackAndIsNoPartOfTheTimeout) {
  const RateLimit limit({});
  Starts starts;
  const auto ask = [&](Int value) {
    starts.note(value);
    if (starts.count() > 1) return value;
    limit.back_off_for(1200ms);
    throw std::runtime_error("come back later");
  };
  g.output("y", g.node("ask", ask, g.input<Int>("x")).rate_limit(limit).timeout(1s).retry({.backoff = 1ms}));
  EXPECT_EQ(run({{"x", 7}}).get<Int>("y"), 7);
  EXPECT_GE(starts.until_call(1), 1200ms);
}

TEST_P(RateLimits, WaitingHoldsNoThreadAndEndsWithTheRun) {
  const RateLimit limit({.requests = {{1, 1h}}});
  Starts starts;
  map_over_xs(g, [&](Ref<Int> x) {
    return g.node("ask", [&](Int value) { return starts.note(value); }, x).blocking().rate_limit(limit);
  });
  const std::ptrdiff_t threads_before = thread_count();
  auto waiting = runtime.submit(g.compile(), {{"xs", counting(500)}});
  ASSERT_TRUE(eventually([&] { return starts.count() == 1; }));
  EXPECT_EQ(runtime.run(doubling_plan(), {{"x", 2}}).get<Int>("y"), 4);
  EXPECT_LT(thread_count(), threads_before + 20);
  waiting.cancel();
  EXPECT_FALSE(waiting.get().ok());
  EXPECT_EQ(starts.count(), 1U);
}

TEST(RateLimit, RefusesARateThatAllowsNothing) {
  EXPECT_THROW(RateLimit({.requests = {{0, 1s}}}), Error);
  EXPECT_THROW(RateLimit({.tokens = {{1, 0s}}}), Error);
}

TEST_P(BatchNodes, EachItemGetsItsOwnResult) {
  std::atomic<int> calls = 0;
  const auto double_all = [&](const Ints& values) {
    ++calls;
    return doubled(values);
  };
  map_over_xs(g, [&](Ref<Int> x) { return g.batch_node("twice", double_all, x, {.size = 25, .wait = 1h}); });
  EXPECT_EQ(run({{"xs", counting(1000)}}).get<Ints>("ys"), doubled(counting(1000)));
  EXPECT_EQ(calls, 40);
}

TEST_P(BatchNodes, APartOfABatchLeavesAfterItsWait) {
  g.output("y", g.batch_node("twice", doubled, g.input<Int>("x"), {.size = 100, .wait = 30ms}));
  const Clock::time_point beginning = Clock::now();
  EXPECT_EQ(run({{"x", 4}}).get<Int>("y"), 8);
  EXPECT_GE(Clock::now() - beginning, 30ms);
}

TEST_P(BatchNodes, RunsShareABatch) {
  g.output("y", g.batch_node("twice", doubled, g.input<Int>("x"), {.size = 4, .wait = 1h}));
  const Plan plan = g.compile();
  on_threads(4, [&](int i) { EXPECT_EQ(runtime.run(plan, {{"x", i}}).get<Int>("y"), 2 * i); });
}

TEST_P(BatchNodes, AnItemFailsAndIsRetriedByItself) {
  std::atomic<int> items = 0;
  std::atomic<bool> has_failed = false;
  const auto fail_three_once = [&](const Ints& values) {
    std::vector<ItemResult<Int>> results;
    for (const Int value : values) {
      ++items;
      if (value == 3 && !has_failed.exchange(true)) {
        results.emplace_back(std::make_exception_ptr(std::runtime_error("not now")));
      } else {
        results.emplace_back(twice(value));
      }
    }
    return results;
  };
  map_over_xs(g, [&](Ref<Int> x) {
    return g.batch_node("twice", fail_three_once, x, {.size = 8, .wait = 5ms}).retry({.backoff = 1ms});
  });
  EXPECT_EQ(run({{"xs", counting(8)}}).get<Ints>("ys"), doubled(counting(8)));
  EXPECT_EQ(items, 9);
}

TEST_P(BatchNodes, TheWrongNumberOfResultsFailsTheBatch) {
  g.output("y", g.batch_node("short", [](const Ints&) { return Ints{1, 2}; }, g.input<Int>("x"), {.size = 1}));
  EXPECT_THAT(error_of(run({{"x", 1}})), HasSubstr("the function gave 2 results for a batch of 1"));
}

TEST_P(BatchNodes, ConcurrencyAndTheRateLimitCountWholeBatches) {
  Crowd crowd;
  Starts starts;
  const RateLimit limit({.requests = {{5, 60ms}}});
  const auto visit = [&](const Ints& values) {
    crowd.visit(starts.note(0), 2ms);
    return values;
  };
  map_over_xs(g, [&](Ref<Int> x) {
    return g.batch_node("visit", visit, x, {.size = 10, .wait = 1h, .concurrency = 2}).rate_limit(limit);
  });
  EXPECT_EQ(run({{"xs", counting(100)}}).get<Ints>("ys"), counting(100));
  EXPECT_LE(crowd.most(), 2);
  EXPECT_EQ(starts.count(), 10U);
  EXPECT_GE(starts.until_call(5), 60ms);
}

TEST_P(BatchNodes, ATimeoutStopsTheFunction) {
  const auto hang = [](NodeContext& context, const Ints&) -> Ints { wait_for_stop(context.stop_token()); };
  g.output("y", g.batch_node("hang", hang, g.input<Int>("x"), {.size = 1}).timeout(20ms));
  const Result result = run({{"x", 1}});
  ASSERT_FALSE(result.ok());
  EXPECT_TRUE(result.error()->timed_out());
}

TEST_P(BatchNodes, CancellingOneRunDoesNotFailTheOthersOfItsBatch) {
  std::atomic<Int> first_item = 0;
  const auto hang_once = [&](NodeContext& context, const Ints& values) {
    if (values.size() == 1) return doubled(values);
    first_item = values.front();
    wait_for_stop(context.stop_token());
  };
  g.output("y", g.batch_node("twice", hang_once, g.input<Int>("x"), {.size = 2, .wait = 1s}));
  const Plan plan = g.compile();
  auto one = runtime.submit(plan, {{"x", 1}});
  auto two = runtime.submit(plan, {{"x", 2}});
  ASSERT_TRUE(eventually([&] { return first_item != 0; }));
  (first_item == 1 ? one : two).cancel();
  EXPECT_EQ((first_item == 1 ? two : one).get().get<Int>("y"), first_item == 1 ? 4 : 2);
}

TEST(BatchNodeOptions, RefusesASizeOfZero) {
  Graph g("g");
  EXPECT_THROW(g.batch_node("twice", doubled, g.input<Int>("x"), {.size = 0}), GraphError);
}

}  // namespace
}  // namespace cellflow
