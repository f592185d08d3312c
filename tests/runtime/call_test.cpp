// A plan inside a graph, and recursion.
#include <atomic>
#include <set>

#include "support/stores.hpp"

namespace cellflow {
namespace {

AT_THREADS(Calls, 1, 2, 8);

// Gives "quotient" and "rest".
Plan dividing() {
  Graph g("dividing");
  const auto divide = [](Int a, Int b) {
    return b != 0 ? std::tuple{a / b, a % b} : throw std::runtime_error("by zero");
  };
  const auto [quotient, rest] = g.node("divide", divide, g.input<Int>("a"), g.input<Int>("b", 10));
  g.output("quotient", quotient);
  g.output("rest", rest);
  return g.compile();
}

// Counts the leaves of a tree in which each node above the depth "n" has `width` children.
Plan counting_leaves(Int width, std::uint32_t max_depth = 1000, const std::function<Int(NodeContext&)>& leaf = {}) {
  Graph g("tree");
  const auto n = g.input<Int>("n");
  const auto children = [&] {
    const auto less = g.node("less", [](Int v) { return v - 1; }, n);
    std::vector<Ref<Int>> counts;
    counts.reserve(static_cast<std::size_t>(width));
    for (Int i = 0; i < width; ++i)
      counts.push_back(g.call<Int>("child" + std::to_string(i), itself(max_depth), {{"n", less}}));
    return g.reduce("sum", g.gather("all", counts), 0, std::plus());
  };
  const auto one = [&] { return g.node("leaf", [leaf](NodeContext& node) { return leaf ? leaf(node) : 1; }); };
  g.output("leaves",
           g.branch("step", when(g.node("is_leaf", [](Int v) { return v == 0; }, n), one), otherwise(children)));
  return g.compile();
}

TEST_P(Calls, GiveTheNamedOutputsAndUseDefaults) {
  const auto x = g.input<Int>("x");
  const auto [rest, quotient] = g.call<Int, Int>("tens", dividing(), {{"a", x}}, {"rest", "quotient"});
  g.output("halves", g.call<Int>("halves", dividing(), {{"b", g.constant(Int{2})}, {"a", quotient}}, {"quotient"}));
  g.output("rest", rest);
  const Result result = run({{"x", 87}}, {.keep_frames = true});
  EXPECT_EQ(result.get<Int>("halves"), 4);
  EXPECT_EQ(result.get<Int>("rest"), 7);
  EXPECT_EQ(result.state().get("g.halves", "a"), 8);
  EXPECT_EQ(result.state().get("g.tens.divide", "value1"), 7);
}

TEST_P(Calls, AFailureHasThePathOfTheCallAndAPolicyCoversIt) {
  const auto each = [&](const Ref<Int>& b) {
    return g.call<Int>("share", dividing(), {{"a", g.constant(Int{6})}, {"b", b}}, {"quotient"});
  };
  const auto xs = g.constant(Ints{3, 0});
  g.output("covered",
           g.map("covered", xs, [&](const Ref<Int>& b) { return each(b).retry({.backoff = 0s}).fallback(-1); }));
  g.map("each", xs, each);
  const Result result = run();
  EXPECT_EQ(error_of(result), "g.each.share.divide at [1]: by zero");
  EXPECT_THAT(result.get<Ints>("covered"), ElementsAre(2, -1));
}

TEST_P(Calls, AFailureInATileHasItsContext) {
  Graph child("child");
  child.map("each", child.constant(counting(5000)),
            [&](const Ref<Int>& x) { return child.node("check", [](Int v) { return v == 4000 ? refuse(v) : v; }, x); });
  g.map("outer", g.constant(counting(2)), [&](const Ref<Int>& /*x*/) { g.call("inner", child.compile()); });
  EXPECT_EQ(error_of(run()), "g.outer.inner.each.check at [0].[4000]: refused 4000");
}

TEST_P(Calls, ShareTheDeadlineTheIdsAndTheResources) {
  Graph child("child");
  std::string seen;
  const auto who =
      child.node("who", [&](NodeContext& node) { seen = node.request_id() + ' ' + node.node(); }).uses("b");
  std::vector<Completion<>> never_called;
  child.async_node("wait", [&](const Completion<>& done) { never_called.push_back(done); }).after(who);
  g.call("inner", child.compile()).after(g.node("first", [] {}).uses("a"));
  Runtime limited({.threads = GetParam(), .resources = {{"a", 1}, {"b", 1}}});
  const Result result =
      limited.run(g.compile(), {}, {.request_id = "r", .deadline = std::chrono::steady_clock::now() + 500ms});
  EXPECT_EQ(error_of(result), "g.inner.wait at main: the deadline has passed");
  EXPECT_EQ(seen, "r g.inner.who");
  EXPECT_THAT(thrown([&] { run().ok(); }), HasSubstr("resource"));
}

TEST_P(Calls, PauseAndResumeWithoutRepeatingANode) {
  Graph child("child");
  std::atomic<int> calls = 0;
  const auto before = child.node(
      "before",
      [&](Int x) {
        ++calls;
        return x;
      },
      child.input<Int>("x"));
  child.output("y", child.node("add", std::plus(), before, child.pause<Int>("ask", before)));
  const Plan asking = child.compile();
  g.output("ys", g.map("each", g.constant(Ints{1, 2}),
                       [&](const Ref<Int>& x) { return g.call<Int>("inner", asking, {{"x", x}}); }));
  const Result paused = run();
  ASSERT_EQ(paused.pauses().size(), 2U);
  const std::vector<Answer> answers{{"g.each.inner.ask", "[0]", 10}, {"g.each.inner.ask", "[1]", 20}};
  EXPECT_THAT(runtime.resume(g.compile(), paused.request_id(), {.answers = answers}).get<Ints>("ys"),
              ElementsAre(11, 22));
  EXPECT_EQ(calls, 2);
}

TEST_P(Calls, AResumeNoticesAnotherConstantInTheCalledPlan) {
  const auto plan_with = [](Int constant) {
    Graph child("child");
    child.pause<bool>("ask", child.constant(constant));
    Graph parent("parent");
    parent.call("inner", child.compile());
    return parent.compile();
  };
  const std::string id = runtime.run(plan_with(1)).request_id();
  EXPECT_EQ(runtime.resume(plan_with(1), id).status(), RunStatus::paused);
  EXPECT_THAT(thrown([&] { runtime.resume(plan_with(2), id).ok(); }),
              HasSubstr("the call parent.inner has changed its constants"));
}

TEST_P(Calls, AValueConvertsInBothDirections) {
  Graph child("child");
  child.output("same", child.input<Value>("x"));
  g.output("list", g.call<Ints>("list", child.compile(), {{"x", g.constant(Ints{1, 2})}}));
  g.output("number", g.call<Value>("number", dividing(), {{"a", g.input<Value>("a")}}, {"rest"}));
  EXPECT_THAT(run({{"a", 12}}).get<Ints>("list"), ElementsAre(1, 2));
  EXPECT_EQ(run({{"a", 12}}).get<Int>("number"), 2);
  EXPECT_THAT(error_of(run({{"a", "text"}})), HasSubstr("g.number at main: expected"));
}

TEST_P(Calls, ARecursionGivesEachCallItsOwnContext) {
  std::mutex mutex;
  std::set<std::string> contexts;
  const Plan tree = counting_leaves(2, 1000, [&](NodeContext& node) {
    const std::lock_guard lock(mutex);
    contexts.insert(node.context().to_string());
    return 1;
  });
  const Result result = runtime.run(tree, {{"n", 2}}, {.keep_frames = true});
  EXPECT_EQ(result.get<Int>("leaves"), 4);
  EXPECT_THAT(contexts, ElementsAre("[1].[1]", "[1].[2]", "[2].[1]", "[2].[2]"));
  EXPECT_EQ(result.state().get("tree", "n", "[2]"), 1);
  EXPECT_THAT(thrown([&] { runtime.run(tree, {{"n", 2}}).state().get("tree", "n", "[2]"); }),
              HasSubstr("not retained"));
  for (int again = 0; again < 3; ++again)
    EXPECT_EQ(runtime.run(counting_leaves(3), {{"n", 7}}).get<Int>("leaves"), 2187);
}

TEST_P(Calls, ARecursionCanGoThroughAMap) {
  const auto n = g.input<Int>("n");
  const auto smaller = g.node("smaller", [](Int v) { return counting(static_cast<std::size_t>(v)); }, n);
  const auto counts =
      g.map("each", smaller, [&](const Ref<Int>& m) { return g.call<Int>("again", itself(), {{"n", m}}); });
  g.output("subsets", g.reduce("sum", counts, 1, std::plus()));
  EXPECT_EQ(run({{"n", 11}}).get<Int>("subsets"), 2048);
  EXPECT_EQ(run({{"n", 7}}, {.durable = true}).get<Int>("subsets"), 128);
}

TEST_P(Calls, ARecursionGoesToItsDepthAndThenFailsAsAWhole) {
  EXPECT_EQ(runtime.run(counting_leaves(1, 3000), {{"n", 3000}}).get<Int>("leaves"), 1);
  EXPECT_EQ(runtime.run(counting_leaves(2, 5), {{"n", 5}}).get<Int>("leaves"), 32);
  EXPECT_THAT(error_of(runtime.run(counting_leaves(2, 5), {{"n", 6}})),
              HasSubstr("tree at main: its recursion would go deeper than 5 calls"));
  // Without an end, this one would make 2 to the 1,000 calls.
  g.output("covered", g.call<Int>("covered", counting_leaves(2), {{"n", g.constant(Int{-1})}}).fallback(0));
  g.call("endless", counting_leaves(2), {{"n", g.constant(Int{-1})}});
  const Result result = run();
  EXPECT_EQ(result.status(), RunStatus::failed);
  EXPECT_THAT(error_of(result), HasSubstr("g.endless at main: its recursion would go deeper than 1000 calls"));
  EXPECT_EQ(result.get<Int>("covered"), 0);
}

TEST(CallsInATrace, AreATreeWhoseTimeIsCountedOnce) {
  const support::Folder folder;
  const Plan tree = counting_leaves(1, 1000, [](NodeContext& /*node*/) {
    keep_busy(20ms);
    return 1;
  });
  const std::int64_t id =
      Runtime({.threads = 1, .trace = {.path = folder.path()}}).run(tree, {{"n", 5}}).run_id().value_or(0);
  const TraceReader reader(folder.path());
  const RunStats stats = reader.stats(id);
  EXPECT_GE(stats.work_ns, 20'000'000);
  EXPECT_LT(stats.work_ns, 2 * stats.elapsed_ns);
  const std::function<int(const SpanTree&)> leaves = [&](const SpanTree& at) {
    int found = at.span.node == "tree.step.leaf" && at.span.context == Context{1, 1, 1, 1, 1} ? 1 : 0;
    for (const SpanTree& child : at.children) found += leaves(child);
    return found;
  };
  EXPECT_EQ(leaves(reader.tree(id, {})), 1);
}

TEST(CallsThatDoNotFit, AreRefusedBeforeTheirCopiesAreMade) {
  Graph wide("wide");
  for (int i = 0; i < 2000; ++i) wide.node(std::to_string(i), [] {});
  const Plan plan = wide.compile();
  Graph g("g");
  for (int i = 0; i < 1001; ++i) g.call(std::to_string(i), plan);
  EXPECT_THAT(thrown<GraphError>([&] { g.compile(); }), HasSubstr("would have over 2000000 nodes"));
}

TEST(CallsThatDoNotFit, AreRefusedByName) {
  const auto refusal = [](const std::function<void(Graph&, const Ref<Int>&)>& declare) {
    Graph g("g");
    declare(g, g.input<Int>("x"));
    return thrown<GraphError>([&] { g.compile(); });
  };
  const Plan plan = dividing();
  EXPECT_EQ(refusal([&](Graph& g, auto& /*x*/) { g.call("c", plan); }),
            R"(g.c calls dividing: its input "a" is missing)");
  EXPECT_THAT(refusal([&](Graph& g, auto& x) { g.call("c", plan, {{"aa", x}}); }), HasSubstr(R"(unknown input "aa")"));
  EXPECT_THAT(refusal([&](Graph& g, auto& x) { g.call("c", plan, {{"a", x}, {"a", x}}); }), HasSubstr("given twice"));
  EXPECT_THAT(refusal([&](Graph& g, auto& /*x*/) { g.call("c", plan, {{"a", g.constant(0.5)}}); }),
              HasSubstr("and not double"));
  EXPECT_THAT(refusal([&](Graph& g, auto& x) { g.call<Int>("c", plan, {{"a", x}}); }),
              HasSubstr("needs the name of an output"));
  EXPECT_THAT(refusal([&](Graph& g, auto& x) { g.call<bool>("c", plan, {{"a", x}}, {"rest"}); }),
              HasSubstr("and not bool"));
  EXPECT_THAT(refusal([&](Graph& g, auto& x) { g.call("c", Ledger().adding_plan(), {{"n", x}}); }),
              HasSubstr("cannot use memory"));
  EXPECT_THAT(refusal([&](Graph& g, auto& x) { g.call("c", itself(10'001), {{"x", x}}); }),
              HasSubstr("from 1 to 3000"));
  Graph asking("asking");
  asking.pause<bool>("ask");
  EXPECT_EQ(refusal([&](Graph& g, auto& /*x*/) { g.race("r", [&] { g.call("c", asking.compile()); }); }),
            "g.r.c calls asking, whose pause cannot be inside a race, which must end with a winner");
}

}  // namespace
}  // namespace cellflow
