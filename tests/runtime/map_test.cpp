#include <atomic>
#include <bit>
#include <random>

#include "support/fixture.hpp"
#include "support/slow_items.hpp"

namespace cellflow {
namespace {

AT_THREADS(Maps, 1, 2, 8);
AT_THREADS(ParallelMaps, 2, 8);
AT_THREADS(Reduces, 1, 2, 8);

using Table = std::vector<Ints>;

TEST_P(Maps, BroadcastAnOuterValue) {
  auto factor = g.input<Int>("factor");
  g.output("ys", g.map("each", g.input<Ints>("xs"),
                       [&](const Ref<Int>& x) { return g.node("scale", std::multiplies(), x, factor); }));
  EXPECT_EQ(run({{"xs", Ints{1, 2, 3}}, {"factor", 10}}).get<Ints>("ys"), (Ints{10, 20, 30}));
}

TEST_P(Maps, ZipListsAndNameBothLengthsIfTheyDiffer) {
  auto [sums, firsts] =
      g.map("each", zip(g.input<Ints>("xs"), g.input<Ints>("ys")),
            [&](const Ref<Int>& x, const Ref<Int>& y) { return std::tuple{g.node("add", std::plus(), x, y), x}; });
  g.output("sums", sums);
  g.output("firsts", firsts);
  const Result result = run({{"xs", Ints{1, 2, 3}}, {"ys", Ints{10, 20, 30}}});
  EXPECT_EQ(result.get<Ints>("sums"), (Ints{11, 22, 33}));
  EXPECT_EQ(result.get<Ints>("firsts"), (Ints{1, 2, 3}));
  EXPECT_EQ(error_of(run({{"xs", Ints{1, 2, 3}}, {"ys", Ints{10, 20}}})),
            R"(g.each at main: the zipped lists differ in length: "xs" has 3, "ys" has 2)");
}

TEST_P(Maps, NestOverRaggedAndEmptyLists) {
  auto doubled = g.map("rows", g.input<Table>("table"), [&](const Ref<Ints>& row) {
    return g.map("cells", row, [&](const Ref<Int>& x) { return g.node("twice", twice, x); });
  });
  auto sums = g.map("sums", doubled, [&](const Ref<Ints>& row) { return g.reduce("sum", row, 0, std::plus()); });
  g.output("doubled", doubled);
  g.output("sum", g.reduce("sum", sums, 0, std::plus()));
  EXPECT_EQ(run({{"table", Table{{1, 2}, {}, {3}}}}).get<Table>("doubled"), (Table{{2, 4}, {}, {6}}));
  EXPECT_EQ(run({{"table", Table{}}}).get<Int>("sum"), 0);
}

TEST_P(Maps, NestThreeLevels) {
  const auto digits = [](Int a, Int b, Int c) { return (100 * a) + (10 * b) + c; };
  g.output("all", g.map("a", g.constant(Ints{1, 2}), [&](const Ref<Int>& a) {
    return g.map("b", g.constant(Ints{3, 4}), [&](const Ref<Int>& b) {
      return g.map("c", g.constant(Ints{5, 6}), [&](const Ref<Int>& c) { return g.node("digits", digits, a, b, c); });
    });
  }));
  EXPECT_EQ(run().get<Value>("all").to_json(), "[[[135,136],[145,146]],[[235,236],[245,246]]]");
}

TEST_P(Maps, KeepNullsInADynamicList) {
  auto fallback = g.input<Value>("fallback", 99);
  g.output("ys", g.map("each", g.input<Value>("xs"), [&](const Ref<Value>& x) {
    return g.node("same", [](const Value& value, const Value& /*fallback*/) { return value; }, x, fallback);
  }));
  EXPECT_EQ(run({{"xs", List{1, nullptr, 3}}}).get<List>("ys"), (List{1, nullptr, 3}));
  EXPECT_EQ(run({{"xs", Ints{4}}}).get<List>("ys"), List{4});
  EXPECT_EQ(error_of(run({{"xs", 5}})), "g.each at main: expected cellflow::List, got the integer 5");
}

struct NoDefault {
  explicit NoDefault(Int given) : number(given) {}
  Int number;
};

TEST_P(Maps, YieldBoolsMoveOnlyTypesAndTypesWithNoDefault) {
  auto [odd, owned, wrapped] = g.map("each", g.constant(counting(5000)), [&](const Ref<Int>& x) {
    return g.node("make", [](Int v) { return std::tuple{v % 2 == 1, std::make_unique<Int>(v), NoDefault(v)}; }, x);
  });
  auto agree = g.map("check", zip(odd, owned, wrapped), [&](const auto&... items) {
    return g.node(
        "agree",
        [](bool is_odd, const std::unique_ptr<Int>& p, const NoDefault& n) {
          return Int{*p == n.number && is_odd == (*p % 2 == 1)};
        },
        items...);
  });
  g.output("agreed", g.reduce("agreed", agree, 0, std::plus()));
  EXPECT_EQ(run().get<Int>("agreed"), 5000);
  EXPECT_THAT(error_of(run({}, {.keep_frames = true})), HasSubstr("g.each at [0]: cannot put a std::unique_ptr<long>"));
}

TEST_P(Maps, BorrowItemsAndLeaveTheirListWhole) {
  using Texts = std::vector<std::string>;
  const auto texts = std::make_shared<const Texts>(Texts{std::string(50, 'a'), "b", std::string(60, 'c')});
  auto [same, addresses, kept] = g.map("each", g.input<Texts>("texts"), [&](const Ref<std::string>& text) {
    return std::tuple{text,
                      g.node(
                          "address", [](const std::string& item) { return &item; }, text),
                      g.node(
                          "keep", [](const Value& item) { return item; },
                          g.node("as_value", [](const std::string& item) { return Value(item); }, text))};
  });
  g.output("same", same);
  g.output("addresses", addresses);
  g.output("kept", kept);
  const Result result = run({{"texts", texts}});
  EXPECT_EQ(result.get<Texts>("same"), *texts);
  EXPECT_EQ(result.get<Texts>("kept"), *texts);
  EXPECT_THAT(result.get<std::vector<const std::string*>>("addresses"),
              ElementsAre(texts->data(), &(*texts)[1], &(*texts)[2]));
}

TEST_P(Maps, FailWithTheLowestFailingIndexAfterFinishingThoseBelow) {
  std::vector<std::atomic<int>> runs(3000);
  g.map("each", g.constant(counting(3000)), [&](const Ref<Int>& x) {
    g.node(
        "check",
        [&](Int v) {
          ++runs[static_cast<std::size_t>(v)];
          if (v == 1000) keep_busy(2ms);
          if (v >= 1000) refuse(v);
        },
        x);
  });
  EXPECT_EQ(error_of(run()), "g.each.check at [1000]: refused 1000");
  EXPECT_EQ(std::count(runs.begin(), runs.begin() + 1001, 1), 1001);
}

TEST_P(Maps, CollectEachIterationsValueOrError) {
  std::atomic<int> approved = 0;
  std::atomic<int> reviewed = 0;
  g.output("totals", g.map_collect("orders", g.input<Table>("orders"), [&](const Ref<Ints>& lines) {
    auto priced = g.map("priced", lines, [&](const Ref<Int>& line) {
      return g.node("net", [](Int v) { return v == 7 ? refuse(v) : v * 10; }, line);
    });
    auto total = g.reduce("total", priced, 0, std::plus());
    g.branch("route",
             when(g.node(
                      "large", [](Int v) { return v >= 100; }, total),
                  [&] { g.node("review", [&] { ++reviewed; }); }),
             otherwise([&] { g.node("approve", [&] { ++approved; }); }));
    return total;
  }));
  const Result result = run({{"orders", Table{{1, 2}, {5, 6}, {9, 7, 8}, {}, {3}}}});
  ASSERT_TRUE(result.ok());
  const auto& totals = result.get<Collected<Int>>("totals");
  std::vector<std::string> texts;
  for (const Outcome<Int>& total : totals)
    texts.emplace_back(total.ok() ? std::to_string(total.value()) : total.error()->what());
  EXPECT_THAT(texts, ElementsAre("30", "110", "g.orders.priced.net at [2].[1]: refused 7", "0", "30"));
  EXPECT_EQ(totals.success_count(), 4U);
  EXPECT_EQ(totals.failure_count(), 1U);
  EXPECT_THROW(totals[2].value(), Failure);
  EXPECT_EQ(approved, 3);
  EXPECT_EQ(reviewed, 1);
}

TEST_P(Maps, CollectFromABodyThatYieldsNothingAndIterateTheOutcomes) {
  auto outcomes = g.map_collect("each", g.constant(Ints{0, 1, 0}), [&](const Ref<Int>& x) {
    g.node(
        "check",
        [](Int v) {
          if (v == 1) refuse(v);
        },
        x);
  });
  g.output("ok", g.map("look", outcomes,
                       [&](const Ref<Outcome<Value>>& outcome) { return g.node("ok", &Outcome<Value>::ok, outcome); }));
  EXPECT_EQ(run().get<std::vector<bool>>("ok"), (std::vector{true, false, true}));
}

TEST_P(Maps, NeverExceedTheirConcurrency) {
  std::atomic<int> in_flight = 0;
  std::atomic<int> excesses = 0;
  Latch both(GetParam() == 1 ? 1 : 2);
  g.map("each", g.constant(counting(300)),
        [&](const Ref<Int>& /*x*/) {
          const Node enter = g.node("enter", [&] { excesses += ++in_flight > 2 || !both.arrive_and_wait() ? 1 : 0; });
          const Node a = g.node("a", [] { keep_busy(20us); }).after(enter);
          const Node b = g.node("b", [] { keep_busy(20us); }).after(enter);
          g.node("leave", [&] { --in_flight; }).after(a, b);
        },
        {.concurrency = 2});
  EXPECT_TRUE(run().ok());
  EXPECT_EQ(excesses, 0);
}

TEST_P(ParallelMaps, KeepInputOrderWhenIterationsFinishOutOfOrder) {
  Latch last_done;
  g.output("ys", g.map("each", g.constant(counting(100)), [&](const Ref<Int>& x) {
    return g.node(
        "same",
        [&](Int v) {
          if (v == 99) last_done.count_down();
          return v != 0 || last_done.wait() ? v : -1;
        },
        x);
  }));
  EXPECT_EQ(run().get<Ints>("ys"), counting(100));
}

TEST_P(ParallelMaps, SpreadAFewSlowItemsAmongCheapOnes) {
  SlowItems slow;
  const auto work = [&](Int item) { slow.work_on(item); };
  g.map("each", g.constant(counting(SlowItems::map_size)), [&](const Ref<Int>& x) { g.node("work", work, x); });
  ASSERT_TRUE(run().ok());
  EXPECT_EQ(slow.calls(), SlowItems::count);
  EXPECT_TRUE(slow.were_shared());
}

TEST_P(Reduces, KeepOrderAndUseTheStartOnce) {
  using Texts = std::vector<std::string>;
  g.output("joined", g.reduce("join", g.input<Texts>("texts"), ">", std::plus()));
  for (const int size : {0, 1, 8, 9, 64, 65, 1000}) {
    Texts texts;
    for (int i = 0; i < size; ++i) texts.push_back(std::to_string(i));
    EXPECT_EQ(run({{"texts", texts}}).get<std::string>("joined"),
              std::accumulate(texts.begin(), texts.end(), std::string(">")));
  }
}

TEST_P(Reduces, FailWithTheFirstGroupThatThrows) {
  g.reduce("sum", g.constant(counting(10'000)), g.constant(Int{0}),
           [](Int a, Int b) { return b % 1000 == 555 ? refuse(b) : a + b; });
  EXPECT_EQ(error_of(run()), "g.sum at main: refused 555");
}

TEST(Reduce, AMillionDoublesGiveTheSameBitsAtEveryThreadCount) {
  std::mt19937_64 random(1);
  std::vector<double> xs(1'000'000);
  for (double& x : xs)
    x = std::ldexp(std::uniform_real_distribution(-1.0, 1.0)(random), static_cast<int>(random() % 60));
  const double left_to_right = std::accumulate(xs.begin(), xs.end(), 0.0);

  Graph g("g");
  g.output("sum", g.reduce("sum", g.constant(std::move(xs)), 0, [](double a, double b) {
    thread_local std::minstd_rand delays(std::random_device{}());
    if (delays() % 20'000 == 0) keep_busy(std::chrono::microseconds(delays() % 500));
    return a + b;
  }));
  const auto bits = [&](std::size_t threads) {
    return std::bit_cast<std::uint64_t>(Runtime({.threads = threads}).run(g.compile()).get<double>("sum"));
  };
  const std::uint64_t serial = bits(1);
  EXPECT_NE(serial, std::bit_cast<std::uint64_t>(left_to_right)) << "this data should be sensitive to grouping";
  for (const std::size_t threads : {2U, 8U, 2U, 8U}) EXPECT_EQ(bits(threads), serial);
}

}  // namespace
}  // namespace cellflow
