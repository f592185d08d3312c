// A run's State: the same cells that the scheduler wrote.
#include "support/fixture.hpp"

namespace cellflow {
namespace {

AT_THREADS(RunState, 1, 2, 8);

void add_scaling(Graph& g) {
  auto factor = g.input<Int>("factor", 10);
  g.output("ys", g.map("each", g.input<Ints>("xs"), [&](const Ref<Int>& x) {
    return g.node("scale", [](Int v, Int k) { return v < 0 ? refuse(v) : v * k; }, x.named("x"), factor);
  }));
}

TEST_P(RunState, ShowsEachContextOfARunThatKeepsItsFrames) {
  add_scaling(g);
  const Result result = run({{"xs", Ints{1, 2}}}, {.keep_frames = true});
  EXPECT_EQ(result.state().show(), R"(=== State: g ===
g.factor [main] = 10
g.xs [main] = [1,2]
g.each.x:
  [[0]] = 1
  [[1]] = 2
g.each.scale.value:
  [[0]] = 10
  [[1]] = 20
g.each.value [main] = [10,20]
g.ys (pulls g.each.value)
g.each.scale.input0:
  [[0]] = 1
  [[1]] = 2
g.each.scale.input1 [main] = 10
)");
  EXPECT_EQ(result.state().get("g.each.scale", "value", "[1]"), 20);
  EXPECT_EQ(result.state().get("g.each.scale", "value", "[2]"), std::nullopt);
  EXPECT_EQ(result.state().get("g", "factor", "[1]"), 10);
  EXPECT_EQ(result.state().get("g", "ys"), (List{10, 20}));
}

TEST_P(RunState, SaysThatARecycledFrameIsNotRetained) {
  add_scaling(g);
  const Result result = run({{"xs", Ints{1, 2}}});
  EXPECT_THAT(thrown([&] { result.state().get("g.each.scale", "value", "[1]"); }),
              HasSubstr("g.each.scale.value at [1]: not retained"));
  EXPECT_EQ(result.state().cell("g.each", "x").status("[0]"), SlotStatus::not_retained);
  EXPECT_THAT(result.state().show(), HasSubstr("g.each.scale.value (not retained)\n"));
}

TEST_P(RunState, HoldsFailures) {
  add_scaling(g);
  Result result = run({{"xs", Ints{1, -2}}}, {.keep_frames = true});
  EXPECT_EQ(thrown<Failure>([&] { result.state().get("g.each.scale", "value", "[1]"); }),
            "g.each.scale at [1]: refused -2");
  EXPECT_THAT(result.state().show(), HasSubstr("[[1]] = (failed: refused -2)"));
  result.state().set("g.each", "value", 5);
  EXPECT_THROW(result.get<Ints>("ys"), Failure);
}

TEST_P(RunState, IsWritableOnlyOnceTheRunHasFinished) {
  auto first = g.node("first", [] { return std::string(40, 'x'); });
  g.output("first", first);
  g.output("refusal", g.node("write", [](NodeContext& node) {
                         return node.state().get("g.first", "value")
                                    ? thrown([&] { node.state().cell("g.first", "value").set(1); })
                                    : "";
                       }).after(first));
  Result result = run();
  EXPECT_THAT(result.get<std::string>("refusal"), HasSubstr(R"(cannot set "g.first.value" during its run)"));

  const std::string& borrowed = result.get<std::string>("first");
  result.state().set("g.first", "value", "changed");
  result.state().set("g.first", "value", "elsewhere", "[3]");
  EXPECT_EQ(result.state().get("g.first", "value"), "changed");
  EXPECT_EQ(result.state().get("g.first", "value", "[3]"), "elsewhere");
  EXPECT_EQ(borrowed, std::string(40, 'x'));
}

TEST_P(RunState, GivesNodesTheirIdsAndTakesTheirTags) {
  g.output("who", g.node("who", [](NodeContext& node) {
    return node.node() + ' ' + node.user_id() + ' ' + node.request_id();
  }));
  g.output("results", g.map("each", g.constant(counting(100)), [&](const Ref<Int>& x) {
    return g.node(
        "tag",
        [](NodeContext& node, Int v) {
          node.add_tag("seen");
          return Map{{"result", v}, {"$tags", List{v % 2 == 0 ? "even" : "odd", "given"}}};
        },
        x);
  }));
  const Value data = Map{{"$tags", List{"data"}}};
  g.output("data", g.node("pass", [](const Value& value) { return value; }, g.constant(data)));
  const Result result = run({}, {.user_id = "u1", .tags = {"given"}});
  EXPECT_EQ(result.get<std::string>("who"), "g.who u1 " + result.state().request_id());
  EXPECT_THAT(result.state().tags(), UnorderedElementsAre("given", "seen", "even", "odd"));
  EXPECT_EQ(result.get<std::vector<Map>>("results")[3], (Map{{"result", 3}}));
  EXPECT_EQ(result.get<Value>("data"), data);
}

TEST_P(RunState, HasAnExecutionOrderOnlyAboveLevelOff) {
  add_scaling(g);
  EXPECT_THAT(thrown([&] { run({{"xs", Ints{1}}}).state().spans(); }), HasSubstr("set a trace level above off"));

  Runtime tracing({.threads = GetParam(), .trace = {.level = TraceLevel::memory}});
  Result result = tracing.run(g.compile(), {{"xs", Ints{1}}});
  const std::vector<Span> spans = result.state().spans();
  ASSERT_EQ(spans.size(), 2U);
  EXPECT_EQ(spans[0].node + ' ' + spans[0].parent + ' ' + spans[0].context.to_string(), "g.each g main");
  EXPECT_EQ(spans[1].node + ' ' + spans[1].parent + ' ' + spans[1].context.to_string(), "g.each.scale g.each [0]");
  EXPECT_EQ(spans[1].parent_id, spans[0].id);
  EXPECT_EQ(result.run_id(), std::nullopt);
  EXPECT_THROW(result.state().record({.node = "extra"}), Error);
}

}  // namespace
}  // namespace cellflow
