#include "support/child.hpp"
#include "support/fixture.hpp"

namespace cellflow {
namespace {

AT_THREADS(Loops, 1, 2, 8);

TEST_P(Loops, CarryARunningTotal) {
  auto [totals, last] =
      g.for_each("running", g.input<Ints>("xs"), carry(Int{0}), [&](const Ref<Int>& x, const Ref<Int>& total) {
        auto sum = g.node("add", std::plus(), total, x);
        return carry(sum).yield(sum);
      });
  g.output("totals", totals);
  g.output("last", last);
  const Result result = run({{"xs", counting(5, 1)}});
  EXPECT_EQ(result.get<Ints>("totals"), (Ints{1, 3, 6, 10, 15}));
  EXPECT_EQ(result.get<Int>("last"), 15);
  EXPECT_EQ(run({{"xs", Ints{}}}).get<Int>("last"), 0);
}

TEST_P(Loops, RunInOrderAndStopAtAFailure) {
  Ints seen;
  g.for_each("each", g.constant(counting(10)),
             [&](const Ref<Int>& x) { g.node("see", [&](Int v) { seen.push_back(v == 3 ? refuse(v) : v); }, x); });
  EXPECT_EQ(error_of(run()), "g.each.see at [3]: refused 3");
  EXPECT_EQ(seen, counting(3));
}

TEST_P(Loops, CarryBorrowedItemsAndSwapValuesAtOnce) {
  using Text = Ref<std::string>;
  const std::vector<std::string> texts{std::string(30, 'a'), std::string(30, 'b'), std::string(30, 'c')};
  auto [yielded, last, before] = g.for_each(
      "shift", g.constant(texts), carry("x", "y"),
      [](const Text& item, const Text& newer, const Text& older) { return carry(item, newer).yield(older); });
  g.output("yielded", yielded);
  g.output("ends", g.gather("ends", std::vector{last, before}));
  const Result result = run();
  EXPECT_THAT(result.get<std::vector<std::string>>("yielded"), ElementsAre("y", "x", texts[0]));
  EXPECT_THAT(result.get<std::vector<std::string>>("ends"), ElementsAre(texts[2], texts[1]));
}

TEST_P(Loops, AWhileInsideAMapTestsFirst) {
  auto least = g.input<Int>("least");
  g.output("ends", g.map("each", g.constant(Ints{10, 20, 30}), [&](const Ref<Int>& x) {
    return g.while_loop(
        "halve", carry(x), [&](const Ref<Int>& v) { return g.node("large", std::greater_equal(), v, least); },
        [&](const Ref<Int>& v) { return g.node("half", [](Int n) { return n / 2; }, v); });
  }));
  EXPECT_EQ(run({{"least", 5}}).get<Ints>("ends"), (Ints{2, 2, 3}));
  EXPECT_EQ(run({{"least", 100}}).get<Ints>("ends"), (Ints{10, 20, 30}));
}

void add_fibonacci(Graph& g, const WhileOptions& options) {
  auto [seen, a, b] = g.while_loop(
      "fib", carry(Int{0}, Int{1}), [](Int /*a*/, Int next) { return next < 21; },
      [&](const Ref<Int>& x, const Ref<Int>& y) { return carry(y, g.node("add", std::plus(), x, y)).yield(y); },
      options);
  g.output("seen", seen);
  g.output("end", g.gather("end", std::vector{a, b}));
}

TEST_P(Loops, FibonacciTakesSevenIterations) {
  add_fibonacci(g, {.max_iterations = 7});
  const Result result = run();
  EXPECT_EQ(result.get<Ints>("seen"), (Ints{1, 1, 2, 3, 5, 8, 13}));
  EXPECT_EQ(result.get<Ints>("end"), (Ints{13, 21}));
}

TEST_P(Loops, ReachingTheCapIsAFailureThatNamesTheLoop) {
  add_fibonacci(g, {.max_iterations = 5});
  EXPECT_THAT(error_of(run()), HasSubstr("g.fib at main: the condition still holds after 5 iterations"));
}

TEST_P(Loops, ReachingTheCapCanBeANormalEnd) {
  add_fibonacci(g, {.max_iterations = 5, .stop_at_max = true});
  EXPECT_EQ(run().get<Ints>("end"), (Ints{5, 8}));
}

TEST_P(Loops, AFailedConditionFailsTheLoop) {
  g.while_loop(
      "loop", carry(Int{0}), [](Int v) { return v < 2 || refuse(v) != 0; },
      [&](const Ref<Int>& v) { return g.node("next", plus_one, v); });
  EXPECT_EQ(error_of(run()), "g.loop.condition at [2]: refused 2");
}

// How far the deepest call of note() on this thread was from the shallowest.
class StackSpread {
 public:
  void note() {
    if (std::this_thread::get_id() != thread_) return;
    const auto here = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
    lowest_ = std::min(lowest_, here);
    highest_ = std::max(highest_, here);
  }

  std::uintptr_t bytes() const { return highest_ - lowest_; }

 private:
  std::thread::id thread_ = std::this_thread::get_id();
  std::uintptr_t lowest_ = UINTPTR_MAX;
  std::uintptr_t highest_ = 0;
};

TEST_P(Loops, AMillionIterationsAndALongChainRunInFlatStack) {
  constexpr Int iterations = support::sanitized ? 100'000 : 1'000'000;
  StackSpread stack;
  const auto step = [&](Int v) {
    stack.note();
    return v + 1;
  };
  auto value = g.while_loop(
      "count", carry(Int{0}), [](Int v) { return v < iterations; },
      [&](const Ref<Int>& v) { return g.subgraph("inner", [&] { return g.node("step", step, v); }); },
      {.max_iterations = iterations});
  for (int i = 0; i < iterations / 10; ++i) value = g.node(std::to_string(i), step, value);
  g.output("end", value);
  EXPECT_EQ(run().get<Int>("end"), iterations + (iterations / 10));
  EXPECT_LT(stack.bytes(), 16'384U);
}

TEST_P(Loops, NestToAnyDepth) {
  const std::function<Ref<Int>(int, const Ref<Int>&)> nest = [&](int depth, const Ref<Int>& value) {
    if (depth == 0) return value;
    auto inner = g.map("m", g.gather("one", std::vector{value}),
                       [&](const Ref<Int>& x) { return nest(depth - 1, g.node("plus", plus_one, x)); });
    return g.reduce("sum", inner, 0, std::plus());
  };
  g.output("depth", nest(200, g.constant(Int{0})));
  EXPECT_EQ(run().get<Int>("depth"), 200);
}

}  // namespace
}  // namespace cellflow
