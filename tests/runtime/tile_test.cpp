// Maps of cheap C++ functions run in tiles. A run that keeps its frames never does, and so gives the answer to compare.
#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <optional>
#include <random>
#include <stdexcept>

#include "support/child.hpp"
#include "support/fixture.hpp"
#include "support/slow_items.hpp"

namespace cellflow {
namespace {

// Sets the most rows of a tile, in the plans that are compiled while it lives. Smaller tiles are used for slower items.
class TileRows {
 public:
  // NOLINTBEGIN(concurrency-mt-unsafe): only this thread reads the variable
  explicit TileRows(const char* rows) { setenv("CELLFLOW_TILE_ROWS", rows, 1); }
  ~TileRows() { unsetenv("CELLFLOW_TILE_ROWS"); }
  // NOLINTEND(concurrency-mt-unsafe)
  TileRows(const TileRows&) = delete;
  TileRows& operator=(const TileRows&) = delete;
};

class Tiles : public AtEachThreadCount {
  // Under a sanitizer, no item is quick enough for the usual tiles.
  TileRows rows_{support::sanitized ? "2" : "256"};
};

INSTANTIATE_TEST_SUITE_P(Threads, Tiles, testing::Values(1, 2, 8), testing::PrintToStringParamName());

// Counts the calls of each node for each item, and makes chosen ones fail or take long.
class Probe {
 public:
  static constexpr std::size_t nodes = 6;

  explicit Probe(std::size_t items) : calls_(items * nodes) {}

  auto node(std::size_t which) {
    return [this, which](Int item) {
      ++calls_[(static_cast<std::size_t>(item) * nodes) + which];
      if (which == slow_node && item >= slow_from && item < slow_from + 30) keep_busy(300us);
      if (std::ranges::count(failing, std::pair(which, item)) != 0)
        throw std::runtime_error("no " + std::to_string(item));
      return item;
    };
  }

  // Returns the counts, and starts them again.
  std::vector<int> take_calls() {
    std::vector<int> counts(calls_.size());
    std::ranges::transform(calls_, counts.begin(), [](std::atomic<int>& count) { return count.exchange(0); });
    return counts;
  }

  std::vector<std::pair<std::size_t, Int>> failing;
  std::size_t slow_node = nodes;
  Int slow_from = 0;

 private:
  std::vector<std::atomic<int>> calls_;
};

// A diamond, one side of which is a branch. Every node passes the item on, so that the probe can tell the iterations
// apart.
Ref<Int> probed_body(Graph& g, Probe& probe, const Ref<Int>& x) {
  const auto top = g.node("top", probe.node(0), x);
  const auto side = g.node("side", probe.node(1), top);
  const auto test = [probed = probe.node(2)](Int item) { return probed(item) % 3 == 0; };
  const auto arm = g.branch("pick", when(g.node("test", test, top), [&] { return g.node("rare", probe.node(3), top); }),
                            otherwise([&] { return g.node("usual", probe.node(4), x); }));
  return g.node("join", [probed = probe.node(5)](Int a, Int b) { return probed(a) + b; }, side, arm);
}

void choose_faults(Probe& probe, std::mt19937& random, std::size_t items) {
  const Int near = static_cast<Int>(random() % (items - 100));
  probe.failing.clear();
  for (std::size_t count = random() % 5; count > 0; --count)
    probe.failing.emplace_back(random() % Probe::nodes, near + static_cast<Int>(random() % 4));
  probe.slow_node = random() % (Probe::nodes + 2);
  probe.slow_from = std::max<Int>(0, near - 15);
}

std::vector<std::string> described(const Collected<Int>& outcomes) {
  std::vector<std::string> texts;
  for (const Outcome<Int>& outcome : outcomes)
    texts.push_back(outcome.ok() ? std::to_string(outcome.value()) : outcome.error()->what());
  return texts;
}

TEST_P(Tiles, CollectTheSameOutcomesFromTheSameCalls) {
  constexpr std::size_t items = 5000;
  Probe probe(items);
  g.output("ys", g.map_collect("each", g.constant(counting(items)),
                               [&](const Ref<Int>& x) { return probed_body(g, probe, x); }));
  std::mt19937 random(1);
  for (int round = 0; round < 20; ++round) {
    choose_faults(probe, random, items);
    const auto expected = described(run({}, {.keep_frames = true}).get<Collected<Int>>("ys"));
    const std::vector<int> expected_calls = probe.take_calls();
    ASSERT_EQ(described(run().get<Collected<Int>>("ys")), expected);
    ASSERT_EQ(probe.take_calls(), expected_calls);
  }
}

TEST_P(Tiles, FailWithTheSameErrorAndCallNothingTwice) {
  constexpr std::size_t items = 5000;
  Probe probe(items);
  g.output("ys",
           g.map("each", g.constant(counting(items)), [&](const Ref<Int>& x) { return probed_body(g, probe, x); }));
  std::mt19937 random(2);
  for (int round = 0; round < 30; ++round) {
    choose_faults(probe, random, items);
    const Result expected = run({}, {.keep_frames = true});
    probe.take_calls();
    const Result result = run();
    ASSERT_EQ(error_of(result), error_of(expected));
    ASSERT_EQ(std::ranges::max(probe.take_calls()), 1);
    if (result.ok()) {
      ASSERT_EQ(result.get<Ints>("ys"), expected.get<Ints>("ys"));
    }
  }
}

TEST(Tile, RunsOneNodeOverManyItemsUnlessTheMapHasAConcurrency) {
  const TileRows rows("2");
  for (const std::size_t concurrency : {0U, 1U}) {
    Graph g("g");
    Int ahead = 0;
    Int most_ahead = 0;
    const auto body = [&](const Ref<Int>& x) {
      const auto first = g.node("first", [&](Int /*item*/) { return ++ahead; }, x);
      g.node("second", [&](Int /*first*/) { most_ahead = std::max(most_ahead, ahead--); }, first);
    };
    g.map("each", g.constant(counting(200'000)), body, {.concurrency = concurrency});
    ASSERT_TRUE(Runtime({.threads = 1}).run(g.compile()).ok());
    EXPECT_EQ(most_ahead, concurrency == 0 ? 2 : 1);
  }
}

TEST_P(Tiles, RunInnerMapsOfAnyLengthAndNameTheFailedItem) {
  std::vector<Ints> rows;
  rows.reserve(3000);
  for (std::size_t row = 0; row < 3000; ++row)
    rows.push_back(counting(row % 700 == 699 ? 2000 : row % 9, static_cast<Int>(row) * 10'000));
  const auto bad = g.input<Int>("bad");
  const auto halves = g.map("rows", g.constant(rows), [&](const Ref<Ints>& row) {
    const auto size = g.node("size", [](const Ints& items) { return items.size(); }, row);
    return g.map("items", row, [&](const Ref<Int>& x) {
      const auto halve = [](Int item, std::size_t count, Int refused) -> std::optional<double> {
        if (item == refused) throw std::runtime_error("refused");
        return item % 2 == 0 ? std::optional(static_cast<double>(item) / static_cast<double>(count)) : std::nullopt;
      };
      return g.node("halve", halve, x, size, bad);
    });
  });
  g.output("halves", halves);
  using Halves = std::vector<std::vector<std::optional<double>>>;
  EXPECT_EQ(run({{"bad", -1}}).get<Halves>("halves"), run({{"bad", -1}}, {.keep_frames = true}).get<Halves>("halves"));
  EXPECT_EQ(run({{"bad", 20'060'005}}).error()->context(), Context({2006, 5}));
}

TEST_P(Tiles, GiveAnInnerListBothToANodeAndAsTheResult) {
  const std::vector<Ints> rows(2000, Ints{1, 2, 3});
  std::atomic<Int> total = 0;
  g.output("doubled", g.map("rows", g.constant(rows), [&](const Ref<Ints>& row) {
    const auto doubled =
        g.map("items", row, [&](Ref<Int> x) { return g.node("double", [](Int v) { return 2 * v; }, x); });
    g.node("add", [&](const Ints& items) { total += items.back(); }, doubled);
    return doubled;
  }));
  EXPECT_EQ(run({}).get<std::vector<Ints>>("doubled"), std::vector<Ints>(2000, Ints{2, 4, 6}));
  EXPECT_EQ(total, 12'000);
}

TEST_P(Tiles, StopAtTheNextItemAfterACancel) {
  std::stop_source stop;
  std::atomic<std::size_t> late_calls = 0;
  const auto work = [&](Int item) {
    if (stop.stop_requested()) ++late_calls;
    if (item == 50'001) stop.request_stop();
  };
  g.map("each", g.constant(counting(100'000)), [&](const Ref<Int>& x) { g.node("work", work, x); });
  EXPECT_EQ(run({}, {.stop_token = stop.get_token()}).status(), RunStatus::cancelled);
  // Another thread can see the token some time before the run has heard of it.
  if (GetParam() == 1) {
    EXPECT_EQ(late_calls, 0U);
  }
}

TEST(Tile, SharesALaterNodeThatTurnsSlow) {
  Graph g("g");
  SlowItems slow;
  const auto work = [&](Int item) { slow.work_on(item); };
  g.map("each", g.constant(counting(SlowItems::map_size)),
        [&](const Ref<Int>& x) { g.node("work", work, g.node("first", plus_one, x)); });
  ASSERT_TRUE(Runtime({.threads = 2}).run(g.compile()).ok());
  EXPECT_EQ(slow.calls(), SlowItems::count);
  EXPECT_TRUE(slow.were_shared());
}

}  // namespace
}  // namespace cellflow
