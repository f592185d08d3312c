#include <atomic>

#include "support/fixture.hpp"

namespace cellflow {
namespace {

AT_THREADS(Branches, 1, 2, 8);

TEST_P(Branches, TakeTheFirstTrueArmAndTestNoFurther) {
  auto x = g.input<Int>("x");
  g.output("size",
           g.branch("size",
                    when(g.node(
                             "zero", [](Int v) { return v == 0; }, x),
                         [] { return "none"; }),
                    when([&] { return g.node("small", [](Int v) { return v <= 0 ? refuse(v) != 0 : v < 10; }, x); },
                         [] { return "small"; }),
                    when(g.constant(true), [&] { return g.node("spell", [](Int v) { return std::to_string(v); }, x); }),
                    otherwise([] { return "never"; })));
  EXPECT_EQ(run({{"x", 0}}).get<std::string>("size"), "none");
  EXPECT_EQ(run({{"x", 5}}).get<std::string>("size"), "small");
  EXPECT_EQ(run({{"x", 50}}).get<std::string>("size"), "50");

  const Result failed = run({{"x", -1}});
  EXPECT_EQ(error_of(failed), "g.size.small at main: refused -1");
  EXPECT_EQ(failed.state().cell("g.size.spell", "value").status(), SlotStatus::skipped);
}

TEST_P(Branches, AJoinOverAShortPathALongPathAndAnUntakenArmRunsOnce) {
  std::atomic<int> joins = 0;
  std::atomic<int> untaken = 0;
  auto start = g.node("start", [] { return Int{1}; });
  auto long_path = start;
  for (int i = 0; i < 5; ++i) long_path = g.node("long" + std::to_string(i), twice, long_path);
  const Node maybe =
      g.branch("maybe", when(g.constant(false), [&] { g.node("arm", [&](Int /*unused*/) { ++untaken; }, start); }));
  g.output("sum",
           g.node(
                "join", [&](Int a, Int b) { return ++joins, a + b; }, g.node("short", plus_one, start), long_path)
               .after(maybe));
  const Result result = run();
  EXPECT_EQ(result.get<Int>("sum"), 34);
  EXPECT_EQ(joins, 1);
  EXPECT_EQ(untaken, 0);
  EXPECT_EQ(result.state().cell("g.maybe.arm", "done").status(), SlotStatus::skipped);
}

TEST_P(Branches, InAMapEachIterationChoosesForItself) {
  std::vector<Context> contexts;
  g.map("each", g.constant(counting(7)), [&](const Ref<Int>& x) {
    g.branch("pick", when(g.node(
                              "six", [](Int v) { return v == 6; }, x),
                          [&] { g.node("arm", [&](NodeContext& node) { contexts.push_back(node.context()); }); }));
  });
  EXPECT_TRUE(run().ok());
  EXPECT_THAT(contexts, ElementsAre(Context("[6]")));
}

TEST_P(Branches, YieldSeveralValuesAndHoldLoops) {
  auto [list, label] = g.branch(
      "pick",
      when(g.input<bool>("double"),
           [&] {
             return std::tuple{
                 g.map("each", g.constant(Ints{1, 2}), [&](const Ref<Int>& x) { return g.node("twice", twice, x); }),
                 "doubled"};
           }),
      otherwise([] { return std::tuple{Ints{}, "empty"}; }));
  g.output("list", list);
  g.output("label", label);
  EXPECT_EQ(run({{"double", true}}).get<Ints>("list"), (Ints{2, 4}));
  EXPECT_EQ(run({{"double", false}}).get<std::string>("label"), "empty");
}

TEST(Branch, RefusesARefFromAnotherArm) {
  Graph g("g");
  Ref<Int> first;
  const auto build = [&] {
    g.branch("pick", when(g.constant(true), [&] { return first = g.node("a", [] { return Int{1}; }); }),
             otherwise([&] { return first; }));
  };
  EXPECT_THAT(thrown<GraphError>(build), HasSubstr("g.pick uses g.pick.a outside"));
}

}  // namespace
}  // namespace cellflow
