// What a run allocates, counted in a replaced operator new, and what it holds at its peak.
#include <iostream>

#include "faults/allocator.hpp"
#include "support/child.hpp"
#include "support/database.hpp"
#include "support/fixture.hpp"

namespace cellflow {
namespace {

AT_THREADS(Allocations, 1, 2, 8);

constexpr std::size_t items = support::sanitized ? 30'000 : 200'000;

// Without tasks: under a sanitizer any node can be slow enough to be worth one.
long from_heap() { return support::allocations() - support::tasks(); }

long allocations_of(Runtime& runtime, const Plan& plan, const Inputs& inputs) {
  EXPECT_TRUE(runtime.run(plan, inputs).ok());
  const long before = from_heap();
  const bool ok = runtime.run(plan, inputs).ok();
  const long count = from_heap() - before;
  EXPECT_TRUE(ok);
  return count;
}

// Each runner allocates a few dozen times. How many runners there are depends on timing, but not on the items.
long allowance(std::size_t threads) { return threads == 1 ? 60 : 5000; }

TEST_P(Allocations, NoneForANodeOfAChain) {
  auto value = g.input<Int>("start");
  for (int i = 0; i < 10'000; ++i) value = g.node(std::to_string(i), plus_one, value);
  const long count = allocations_of(runtime, g.compile(), {{"start", 0}});
  EXPECT_GT(count, 0) << "the counter should see the run's own State";
  EXPECT_LE(count, 4);
}

TEST_P(Allocations, NoneForAnIterationWithADiamondABranchAndALoop) {
  auto ys = g.map("each", g.input<Ints>("xs"), [&](const Ref<Int>& x) {
    auto sum = g.node("join", std::plus(), g.node("left", twice, x), g.node("right", plus_one, x));
    auto picked = g.branch("pick",
                           when(g.node(
                                    "odd", [](Int v) { return v % 2 == 1; }, sum),
                                [&] { return g.node("twice", twice, sum); }),
                           otherwise([&] { return sum; }));
    return g.while_loop(
        "round", carry(picked), [](Int v) { return v % 4 != 0; },
        [&](const Ref<Int>& v) { return g.node("up", plus_one, v); });
  });
  g.reduce("sum", ys, 0, std::plus());
  EXPECT_LE(allocations_of(runtime, g.compile(), {{"xs", counting(items)}}), allowance(GetParam()));
}

TEST_P(Allocations, NoneForBorrowingAnItemOrABroadcastValue) {
  using Texts = std::vector<std::string>;
  auto table = g.input<Ints>("table");
  g.map("each", g.input<Texts>("texts"), [&](const Ref<std::string>& text) {
    return g.node("look", [](const std::string& item, const Ints& all) { return all[item.size()]; }, text, table);
  });
  const Inputs inputs{{"texts", Texts(items, std::string(40, 'x'))}, {"table", counting(1000)}};
  EXPECT_LE(allocations_of(runtime, g.compile(), inputs), allowance(GetParam()));
}

TEST_P(Allocations, NoneForASpan) {
  const support::Folder folder;
  Runtime tracing({.threads = GetParam(), .trace = {.path = folder.path()}});
  g.map("each", g.input<Ints>("xs"), [&](const Ref<Int>& x) { return g.node("twice", twice, x); });
  EXPECT_LE(allocations_of(tracing, g.compile(), {{"xs", counting(items)}}), 500 + allowance(GetParam()));
}

constexpr Int ten_million = 10'000'000;

const support::Role sum_ten_million("sum_ten_million", [](const support::Arguments& arguments) {
  Graph g("g");
  auto ys = g.map("each", g.input<Ints>("xs"), [&](const Ref<Int>& x) { return g.node("twice", twice, x); });
  g.output("sum", g.reduce("sum", ys, 0, std::plus()));
  Runtime runtime({.threads = 2, .trace = {.path = arguments.at(0)}});
  const Int sum = runtime.run(g.compile(), {{"xs", counting(ten_million)}}).get<Int>("sum");
  runtime.flush();
  std::cout << sum << '\n' << support::memory_kib("VmHWM") * 1024 << '\n';
  return 0;
});

TEST(Memory, ATracedMapOfTenMillionNeedsItsTwoListsAnd64MB) {
  if (support::sanitized) GTEST_SKIP() << "a sanitizer's own memory would be measured";
  const support::Folder folder;
  support::Child child(sum_ten_million, {folder.path()});
  EXPECT_EQ(child.read_line(), std::to_string(ten_million * (ten_million - 1)));
  const Int beyond_lists = std::stoll(child.read_line().value_or("")) - (2 * ten_million * 8);
  std::cout << "peak beyond the two lists: " << beyond_lists / 1'000'000 << " MB\n";
  EXPECT_LE(beyond_lists, 64'000'000);
  EXPECT_EQ(child.wait(), 0);
  EXPECT_EQ(support::Sql(folder.path()).number("SELECT count(*) FROM spans"), ten_million + 2);
}

}  // namespace
}  // namespace cellflow
