// Ref::take(), and the filter and flat_map that can move their items.
#include <memory>

#include "support/fixture.hpp"

namespace cellflow {
namespace {

AT_THREADS(Takes, 1, 8);

// It cannot be copied, so a test that passes has copied nothing.
using Owned = std::unique_ptr<Int>;
using OwnedList = std::vector<Owned>;

Owned make_owned(Int value) { return std::make_unique<Int>(value); }

Owned raised(Owned owned) {
  ++*owned;
  return owned;
}

Int value_in(const Owned& owned) { return *owned; }

Ref<Owned> new_owned(Graph& g) { return g.node("make", make_owned, g.constant(Int{0})); }

TEST_P(Takes, PassThroughEveryKindOfNode) {
  const auto raise = [&](const char* name, const Ref<Owned>& owned) { return g.node(name, raised, owned.take()); };
  Graph child("child");
  child.output("out", child.node("raise", raised, child.input<Owned>("in").take()));
  auto owned = raise("plain", new_owned(g));
  owned = raise("blocking", owned).blocking().timeout(1h);
  owned = g.async_node<Owned>(
      "async", [](const Completion<Owned>& done, Owned&& given) { done(raised(std::move(given))); }, owned.take());
  owned = g.subgraph("group", [&] { return raise("inner", owned); }).timeout(1h);
  owned = g.branch("choose", when(g.input<bool>("raises"), [&] { return raise("yes", owned); }),
                   otherwise([&] { return owned.take(); }));
  owned = g.call<Owned>("call", child.compile(), {{"in", owned.take()}});
  owned = g.for_each("each", g.constant(counting(3)), carry(owned.take()),
                     [&](const Ref<Int>& /*x*/, const Ref<Owned>& carried) { return raise("again", carried); });
  owned = g.while_loop(
      "until", carry(owned.take()), [](const Owned& now) { return *now < 20; },
      [&](const Ref<Owned>& carried) { return raise("more", carried); });
  g.output("value", g.node("value", value_in, raise("last", owned)));
  g.output("won", g.node("won", value_in, raise("prize", g.race("race", [&] { return new_owned(g); }))));
  for (const bool raises : {false, true}) {
    const Result result = run({{"raises", raises}}, {.on_event = [](const NodeEvent& /*event*/) {}});
    EXPECT_EQ(result.get<Int>("value"), 21);
    EXPECT_EQ(result.get<Int>("won"), 1);
    EXPECT_EQ(run({{"raises", raises}}).get<Int>("value"), 21);
  }
}

TEST_P(Takes, MoveTheItemsOfAListThatIsTaken) {
  auto list =
      g.map("make_all", g.constant(counting(300)), [&](const Ref<Int>& x) { return g.node("make", make_owned, x); });
  list =
      g.map("raise_all", list.take(), [&](const Ref<Owned>& owned) { return g.node("raise", raised, owned.take()); });
  list = g.filter("large", list.take(), [&](const Ref<Owned>& owned) {
    return g.node("test", [](const Owned& o) { return *o > 298; }, owned);
  });
  const auto pair = [](Owned first) {
    OwnedList both;
    both.push_back(make_owned(-*first));
    both.push_back(std::move(first));
    return both;
  };
  list = g.flat_map("pairs", list.take(), [&](const Ref<Owned>& owned) { return g.node("pair", pair, owned.take()); });
  g.output("values", g.map("values", list, [&](const Ref<Owned>& owned) { return g.node("value", value_in, owned); }));
  EXPECT_THAT(run().get<Ints>("values"), ElementsAre(-299, 299, -300, 300));
}

TEST_P(Takes, MoveAStreamsItemsAndAStagesState) {
  Ints seen;
  const Source<Owned> source(
      [next = Int{0}]() mutable { return next < 3 ? std::optional(make_owned(10 * next++)) : std::nullopt; });
  const auto count = new_owned(g);
  const auto body = [&](const Ref<Owned>& item) {
    const auto number = g.in_order("number", carry(count.take()), [&](const Ref<Owned>& before) {
      const auto next = g.node("count", raised, before.take());
      return carry(next).yield(g.node("read", value_in, next));
    });
    return g.node("add", [](Owned own, Int more) { return *own + more; }, item.take(), number);
  };
  g.stream("each", g.constant(source), body, g.constant(Sink<Int>([&](Int value) { seen.push_back(value); })));
  EXPECT_EQ(error_of(run()), "the run succeeded");
  EXPECT_THAT(seen, ElementsAre(1, 12, 23));
}

TEST_P(Takes, CopyWhatIsStillHeldAndSayWhyIfTheyCannot) {
  const auto cleared = [](Ints list) { return std::exchange(list, {}).size(); };
  g.output("size", g.node("clear", cleared, g.input<Ints>("xs").take()));
  const Inputs inputs{{"xs", counting(3)}};
  for (int again = 0; again < 2; ++again) EXPECT_EQ(run(inputs).get<Int>("size"), 3);

  Graph owning("owning");
  owning.output("value",
                owning.node("value", value_in, owning.node("raise", raised, owning.input<Owned>("in").take())));
  Inputs owned;
  owned.emplace_back("in", make_owned(4));
  EXPECT_THAT(error_of(runtime.run(owning.compile(), owned)),
              HasSubstr("something else still holds it (the caller's inputs"));
  EXPECT_EQ(runtime.submit(owning.compile(), std::move(owned)).get().get<Int>("value"), 5);
}

TEST_P(Takes, AreHiddenFromStateAndKeepTheirTags) {
  const auto made = g.node("make", [] { return counting(2); });
  g.node("drop", [](Ints list) { list.clear(); }, made.take()).after(g.node("look", [](const Ints& /*list*/) {}, made));
  g.output("same", g.node("same", [](Map map) { return map; }, g.input<Map>("data").take()));
  const Result result = run({{"data", Map{{"$tags", "data"}}}}, {.keep_frames = true});
  EXPECT_THAT(thrown([&] { result.state().get("g.make", "value"); }), HasSubstr("handed on by take()"));
  EXPECT_THAT(result.state().show(), HasSubstr("g.make.value [main] = (taken)"));
  EXPECT_TRUE(result.state().tags().empty());
  EXPECT_EQ(result.get<Map>("same").size(), 1U);
}

// The checkpoint of the taker must hold the digest of what it took, and not of what was left.
TEST_P(Takes, AreRunAgainOnAResumeOnlyIfTheirValueHasChanged) {
  bool fails = true;
  int calls = 0;
  const auto outcomes = g.map_collect("try", g.constant(counting(1)), [&](const Ref<Int>& x) {
    return g.node("flaky", [&](Int v) { return fails ? refuse(v) : v; }, x);
  });
  const auto successes =
      g.node("successes", [](const Collected<Int>& all) { return counting(all.success_count()); }, outcomes);
  g.output("size", g.node(
                       "size",
                       [&](Ints list) {
                         ++calls;
                         return std::ssize(Ints(std::move(list)));
                       },
                       successes.take()));
  EXPECT_EQ(run({}, {.request_id = "r", .durable = true}).get<Int>("size"), 0);
  EXPECT_EQ(runtime.resume(g.compile(), "r").get<Int>("size"), 0);
  EXPECT_EQ(calls, 1);
  fails = false;
  EXPECT_EQ(runtime.resume(g.compile(), "r").get<Int>("size"), 1);
}

TEST_P(Takes, FollowABlockingReaderAtOnce) {
  const auto owned = new_owned(g);
  const auto look = g.node("look", value_in, owned).blocking();
  g.output("value", g.node("value", value_in, g.node("raise", raised, owned.take()).after(look)));
  const Plan plan = g.compile();
  for (int i = 0; i < 500; ++i) ASSERT_EQ(runtime.run(plan).get<Int>("value"), 1);
}

TEST_P(Takes, LiveAsLongAsTheCompletionOfTheirNode) {
  std::jthread later;
  Latch has_returned;
  const auto start = [&](const Completion<Int>& done, const Owned& owned) {
    later = std::jthread([&has_returned, done, &owned] { done(has_returned.wait() && owned ? *owned : -1); });
  };
  g.output("value", g.async_node<Int>("read", start, g.node("raise", raised, new_owned(g).take()).take()));
  const RunHandle handle = runtime.submit(g.compile());
  handle.wait_for(20ms);
  has_returned.count_down();
  EXPECT_EQ(handle.get().get<Int>("value"), 1);
}

TEST_P(Takes, MoveItemsInAPlainRunWhateverIsOrderedAfterTheirList) {
  const auto list = g.map("make_all", g.constant(counting(3)), [&](const Ref<Int>& /*x*/) { return new_owned(g); });
  g.map_collect("other", g.constant(counting(1)), [](const Ref<Int>& x) { return x; }).after(list);
  g.output("values", g.map("each", list.take(), [&](const Ref<Owned>& item) {
    return g.node("value", value_in, g.node("raise", raised, item.take()));
  }));
  EXPECT_THAT(run().get<Ints>("values"), ElementsAre(1, 1, 1));
}

TEST(TakesThatCouldBeMissed, AreRefusedByName) {
  const auto refusal = [](const std::function<void(Graph&, const Ref<Ints>&)>& declare) {
    Graph g("g");
    return thrown<GraphError>([&] {
      declare(g, g.node("make", [] { return Ints(); }));
      g.compile();
    });
  };
  const auto use = [](const auto&... /*values*/) { return true; };
  const auto expect = [&](const std::string& why, const std::function<void(Graph&, const Ref<Ints>&)>& declare) {
    EXPECT_THAT(refusal(declare), HasSubstr(why));
  };
  expect("g.a cannot take g.make.value: g.b reads it too, and does not come before g.a", [&](Graph& g, auto& x) {
    g.node("a", use, x.take());
    g.node("b", use, x);
  });
  expect("g.b reads it too", [&](Graph& g, auto& x) { g.node("b", use, x.take(), g.node("a", use, x.take())); });
  expect("g.b reads it too, and does not come before g.s", [&](Graph& g, auto& x) {
    g.subgraph("s", [&] { g.node("a", use, x.take()); });
    g.node("b", use, x);
  });
  expect("it is an output", [&](Graph& g, auto& x) {
    g.node("a", use, x.take());
    g.output("x", x);
  });
  expect("in another place", [&](Graph& g, auto& x) { g.node("a", use, x.take(), x); });
  expect("a retry of g.a", [&](Graph& g, auto& x) { g.node("a", use, x.take()).retry(1); });
  expect("the fallback of g.s",
         [&](Graph& g, auto& x) { g.subgraph("s", [&] { return g.node("a", use, x.take()); }).fallback(use, x); });
  expect("every iteration of g.m", [&](Graph& g, auto& x) {
    g.map("m", g.constant(Ints()), [&](const Ref<Int>& /*i*/) { g.node("a", use, x.take()); });
  });
  expect("also a result of g.s",
         [&](Graph& g, auto& x) { g.subgraph("s", [&] { return std::tuple{g.node("a", use, x.take()), x}; }); });
  expect("an arm of the race", [&](Graph& g, auto& x) { g.race("r", [&] { g.node("a", use, x.take()); }); });
  expect("a condition",
         [&](Graph& g, auto& x) { g.branch("b", when([&] { return g.node("a", use, x.take()); }, [] {})); });
  expect("a constant", [&](Graph& g, auto& /*x*/) { g.node("a", use, g.constant(1).take()); });
  expect("g.sum cannot take g.make; pass what take() returns",
         [&](Graph& g, auto& x) { g.reduce("sum", x.take(), 0, std::plus()); });
}

AT_THREADS(Reshaping, 1, 8);

TEST_P(Reshaping, KeepsTheOrderAlsoInTilesAndInsideAMap) {
  const auto evens = [&](const Ref<Ints>& xs) {
    return g.filter("evens", xs,
                    [&](const Ref<Int>& x) { return g.node("test", [](Int v) { return v % 2 == 0; }, x); });
  };
  const auto xs = g.input<Ints>("xs");
  const auto doubled = [&](const Ref<Int>& x) {
    return g.map("both", g.constant(Ints{0, 1}), [&](const Ref<Int>& y) { return g.node("add", std::plus(), x, y); });
  };
  g.output("all", g.flat_map("all", evens(xs), doubled));
  g.output("rows", g.flat_map("rows", g.constant(std::vector(500, counting(3))), evens));
  for (const std::size_t size : {0U, 2U, 20'000U})
    EXPECT_EQ(run({{"xs", counting(size)}}).get<Ints>("all"), counting(size));
  EXPECT_EQ(run({{"xs", Ints()}}).get<Ints>("rows").size(), 1000U);
}

TEST_P(Reshaping, WorksOnValuesAndFailsWithTheLowestIndex) {
  g.output("flat", g.flat_map("flat", g.input<Value>("lists"), [](const Ref<Value>& list) { return list; }));
  EXPECT_EQ(run({{"lists", List{List{1, "a"}, List(), List{true}}}}).get<Value>("flat").to_json(), R"([1,"a",true])");
  EXPECT_THAT(error_of(run({{"lists", List{List(), 7, 8}}})), HasSubstr("g.flat at [1]: expected"));
}

}  // namespace
}  // namespace cellflow
