// No cache line is passed between threads for each node, iteration or run. The nodes make two threads take turns, so
// that a shared line would be passed every time, however few cores there are.
#include <oneapi/tbb/global_control.h>

#include <atomic>

#include "sharing/cache_model.hpp"
#include "support/fixture.hpp"

namespace cellflow {
namespace {

constexpr std::size_t count = 4000;

Int take_turns(Int value) {
  std::this_thread::yield();
  return value;
}

// Those that were passed for more than one in a hundred.
std::size_t busy_lines(const std::function<void()>& work) {
  work();
  const auto counts = sharing::invalidations_during(work);
  return static_cast<std::size_t>(
      std::ranges::count_if(counts, [](const auto& line) { return line.second > count / 100; }));
}

class Sharing : public testing::Test {
 protected:
  std::size_t in_a_map(const std::function<void()>& also) {
    const auto table = g.input<std::string>("table");
    g.map("each", g.input<std::vector<std::string>>("xs"), [&](Ref<std::string> x) {
      const auto both =
          g.node("join", [&](const std::string& a, const std::string& b) { return also(), a + b; }, x, table);
      return g.node("turn", take_turns,
                    g.node("size", [](const std::string& text) { return Int{std::ssize(text)}; }, both));
    });
    const Plan plan = g.compile();
    const Inputs inputs{{"xs", std::vector(count, std::string(40, 'x'))}, {"table", std::string(40, 't')}};
    return busy_lines([&] { EXPECT_TRUE(runtime.run(plan, inputs).ok()); });
  }

  std::size_t in_runs(const std::function<void()>& also) {
    g.output("y", g.node("turn", take_turns, g.node("add", [&](Int x) { return also(), x + 1; }, g.input<Int>("x"))));
    const Plan plan = g.compile();
    const auto call = [&](int /*caller*/) {
      for (Int x = 0; x < Int{count}; ++x) EXPECT_EQ(runtime.run(plan, {{"x", x}}).get<Int>("y"), x + 1);
    };
    return busy_lines([&] { on_threads(4, call); });
  }

  tbb::global_control limit{tbb::global_control::max_allowed_parallelism, 4};
  Graph g{"g"};
  Runtime runtime{{.threads = 4}};
  alignas(64) std::atomic<Int> planted{0};
};

// That is the cursor, which is written once for each 20 us of work.
TEST_F(Sharing, AMapPassesOneLine) {
  EXPECT_LE(in_a_map([] {}), 1U);
}
TEST_F(Sharing, ACounterInAMapWouldShow) {
  EXPECT_EQ(in_a_map([&] { ++planted; }), 2U);
}
TEST_F(Sharing, RunsPassNone) {
  EXPECT_EQ(in_runs([] {}), 0U);
}
TEST_F(Sharing, ACounterInRunsWouldShow) {
  EXPECT_EQ(in_runs([&] { ++planted; }), 1U);
}

}  // namespace
}  // namespace cellflow
