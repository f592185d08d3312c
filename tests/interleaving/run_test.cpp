// Join counters, and whole runs whose frames are recycled.
#include <algorithm>
#include <cellflow/cellflow.hpp>
#include <set>

#include "interleaving/stamped.hpp"
#include "runtime/threads/join_counter.hpp"

namespace cellflow::detail {
namespace {

using interleaving::for_seeds;
using interleaving::Stamped;
using Int = std::int64_t;

TEST(Interleaved, ExactlyOneArrivalIsTheLastAndAllOthersHappenedBefore) {
  for_seeds(300, [](std::uint64_t seed) {
    JoinCounter counter;
    counter.reset(3);
    std::vector<interleaving::Moment> arrivals;
    std::vector<std::ptrdiff_t> seen_by_last;
    const auto arrive = [&] {
      arrivals.push_back(interleaving::now());
      if (counter.arrive()) seen_by_last.push_back(std::ranges::count_if(arrivals, interleaving::happened_before_now));
    };
    const auto fork_and_arrive = [&] {
      counter.expect_another();
      const std::size_t forked = interleaving::spawn(arrive);
      arrive();
      interleaving::join(forked);
    };
    interleaving::run(seed, {arrive, arrive, fork_and_arrive});
    EXPECT_EQ(seen_by_last, std::vector<std::ptrdiff_t>{4});
  });
}

// A map whose body is a diamond around another map. An item x gives 9x + 3, unless it is from `first_bad` on.
struct NestedMaps {
  Plan plan() {
    Graph g("g");
    const auto note = [this](NodeContext& node, const Stamped& value) {
      EXPECT_TRUE(calls.emplace(node.node(), node.context()).second) << node.node() << " ran twice";
      threads.insert(interleaving::now().thread);
      return value.read();
    };
    const auto items = g.map("outer", g.constant(std::vector<Int>{0, 1, 2, 3, 4, 5, 6, 7}), [&](const Ref<Int>& x) {
      const auto top = g.node("top", [](Int value) { return Stamped(value); }, x);
      const auto left = g.node(
          "left",
          [=, this](NodeContext& node, const Stamped& value) {
            const Int read = note(node, value);
            return read < first_bad ? Stamped(6 * read) : throw std::runtime_error("bad");
          },
          top);
      const auto inner = g.map("inner", g.constant(std::vector<Int>{0, 1, 2}), [&](const Ref<Int>& y) {
        return g.node(
            "add", [=](NodeContext& node, const Stamped& a, Int b) { return Stamped(note(node, a) + b); }, top, y);
      });
      return g.node(
          "join",
          [=](NodeContext& node, const Stamped& a, const std::vector<Stamped>& b) {
            return Stamped(note(node, a) + b.at(0).read() + b.at(1).read() + b.at(2).read());
          },
          left, inner);
    });
    g.output("all", g.node(
                        "read",
                        [](const std::vector<Stamped>& all) {
                          List values;
                          for (const Stamped& value : all) values.emplace_back(value.read());
                          return Value(values).to_json();
                        },
                        items));
    return g.compile();
  }

  // Twice, since the second run forks by what the first has measured. Half of the seeds submit the runs.
  void check(std::uint64_t seed, const std::function<void(const Result&)>& expect) {
    const Plan compiled = plan();
    const auto run_twice = [&] {
      Runtime runtime({.threads = 2 + (seed % 3)});
      for (int i = 0; i < 2; ++i) {
        calls.clear();
        expect(seed % 2 == 0 ? runtime.run(compiled) : runtime.submit(compiled).get());
      }
    };
    interleaving::run(seed, {run_twice});
  }

  Int first_bad = 8;
  std::set<std::pair<std::string, Context>> calls{};
  std::set<std::size_t> threads{};
};

TEST(Interleaved, ARecycledFrameNeverShowsAnotherIterationsValues) {
  NestedMaps maps;
  for_seeds(200, [&](std::uint64_t seed) {
    maps.check(seed, [&](const Result& result) {
      EXPECT_EQ(result.get<std::string>("all"), "[3,12,21,30,39,48,57,66]");
      EXPECT_EQ(maps.calls.size(), 8U * 5);
    });
  });
  EXPECT_GT(maps.threads.size(), 8U) << "the runs should fork";
}

TEST(Interleaved, AMapFailsWithItsLowestFailingIndex) {
  for_seeds(120, [](std::uint64_t seed) {
    NestedMaps maps{.first_bad = static_cast<Int>(seed % 8)};
    maps.check(seed, [&](const Result& result) {
      ASSERT_FALSE(result.ok());
      EXPECT_EQ(result.error()->what(), "g.outer.left at [" + std::to_string(maps.first_bad) + "]: bad");
      for (std::uint64_t lower = 0; lower < seed % 8; ++lower)
        EXPECT_TRUE(maps.calls.contains({"g.outer.join", Context{lower}}));
    });
  });
}

// The stage takes what it carries, so each value is made by one item, and read and destroyed by the next.
TEST(Interleaved, AStageSeesItsItemsInOrderAndAFailureStrandsNone) {
  for_seeds(300, [](std::uint64_t seed) {
    const auto bad = static_cast<Int>(seed % 16);
    const bool fails_before = seed % 32 < 16;
    const auto check = [bad](bool here, Int x) { return here && x == bad ? throw std::runtime_error("bad") : x; };
    std::vector<Int> seen;
    Graph g("g");
    const auto start = g.node("start", [] { return Stamped(0); });
    g.map("each", g.constant(std::vector<Int>{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}), [&](const Ref<Int>& x) {
      const auto item = g.node("before", [=](Int v) { return check(fails_before, v); }, x);
      const auto count = [&](Stamped&& before, Int v) {
        EXPECT_EQ(before.read(), v);
        seen.push_back(v);
        return Stamped(v + 1);
      };
      const Node stage = g.in_order("stage", carry(start.take()), [&](const Ref<Stamped>& before) {
        return carry(g.node("count", count, before.take(), item));
      });
      g.node("after", [=](Int v) { return check(!fails_before, v); }, x).after(stage);
    });
    const auto run = [&] {
      const Result result = Runtime({.threads = 2 + (seed % 3)}).run(g.compile());
      EXPECT_EQ(result.ok() ? Context() : result.error()->context(), bad < 10 ? Context{seed % 16} : Context());
    };
    interleaving::run(seed, {run});
    EXPECT_GE(std::ssize(seen), std::min<Int>(bad, 10));
  });
}

TEST(Interleaved, ARecursionSharesItsFramesWithoutMixingUpItsCalls) {
  Graph g("g");
  const auto n = g.input<Int>("n");
  const auto both = [&] {
    const auto less = g.node("less", [](Int v) { return v - 1; }, n);
    const auto left = g.call<Stamped>("left", itself(), {{"n", less}});
    const auto right = g.call<Stamped>("right", itself(), {{"n", less}});
    return g.node("add", [](const Stamped& a, const Stamped& b) { return Stamped(a.read() + b.read()); }, left, right);
  };
  const auto leaf = [&] { return g.node("leaf", [] { return Stamped(1); }); };
  g.output("leaves", g.branch("step", when(g.node("goes_on", [](Int v) { return v > 0; }, n), both), otherwise(leaf)));
  const Plan plan = g.compile();
  for_seeds(60, [&](std::uint64_t seed) {
    const auto run = [&] {
      EXPECT_EQ(Runtime({.threads = 2 + (seed % 3)}).run(plan, {{"n", 4}}).get<Stamped>("leaves").read(), 16);
    };
    interleaving::run(seed, {run});
  });
}

}  // namespace
}  // namespace cellflow::detail
