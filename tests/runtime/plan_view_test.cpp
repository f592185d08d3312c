// What a plan and its State show of themselves: pictures, the inputs of nodes, and contexts that have names.
#include "support/stores.hpp"

namespace cellflow {
namespace {

Plan scaling_plan() {
  Graph g("scaling");
  const auto xs = g.input<Ints>("xs");
  const auto factor = g.node("factor", twice, g.constant(Int{5}));
  const auto ys = g.map("each", xs, [&](const Ref<Int>& x) { return g.node("scale", std::multiplies(), x, factor); });
  g.node(R"(say "done")", [] {}).after(ys);
  g.output("ys", ys);
  return g.compile();
}

TEST(PictureOfAPlan, HasItsBoxesAndArrows) {
  EXPECT_EQ(scaling_plan().to_mermaid(), R"(flowchart TD
  n0(["xs<br>input"])
  n1["factor<br>function"]
  subgraph box_n3 ["each"]
    n2["scale<br>function"]
    n3["each<br>map"]
  end
  n4["say #34;done#34;<br>function"]
  n5(["ys<br>output"])
  n0 --> n2
  n1 --> n2
  n2 --> n3
  n3 --> n4
  n3 --> n5
)");
  EXPECT_THAT(scaling_plan().to_dot(),
              AllOf(HasSubstr(R"(digraph "scaling")"), HasSubstr(R"(say \"done\")"), HasSubstr("n2 -> n3")));
}

TEST(InputsOfNodes, AreVariablesThatComeAfterAllOthers) {
  const Schema schema = scaling_plan().schema();
  EXPECT_EQ(schema.find("scaling", "ys"), 6U);
  EXPECT_EQ(schema.find("scaling.factor", "input"), 7U);
  const Result result = Runtime().run(scaling_plan(), {{"xs", Ints{3, 4}}}, {.keep_frames = true});
  EXPECT_EQ(result.state().get("scaling.factor", "input"), 5);
  EXPECT_EQ(result.state().get("scaling.each.scale", "input0", "[1]"), 4);
  EXPECT_EQ(result.state().get("scaling.each.scale", "input1", "[1]"), 10);
  EXPECT_THAT(result.state().show(), HasSubstr("scaling.each.scale.input1 [main] = 10"));
  const Result recycled = Runtime().run(scaling_plan(), {{"xs", Ints{3, 4}}});
  EXPECT_THAT(thrown([&] { recycled.state().get("scaling.each.scale", "input0", "[1]"); }), HasSubstr("not retained"));
}

TEST(NamedContexts, HaveSlotsOfTheirOwnAndPullWithinThemselves) {
  State state(scaling_plan().schema());
  state.set("scaling.factor", "value", 1, "iter_0");
  state.set("scaling.factor", "value", 2, "iter_1");
  state.set("scaling.factor", "value", 3, "[0]");
  EXPECT_EQ(state.get("scaling.factor", "value"), std::nullopt);
  EXPECT_EQ(state.get("scaling.each.scale", "input1", "iter_1"), 2);
  state.set("scaling.each.scale", "input1", 9, "iter_0");
  EXPECT_EQ(state.get("scaling.factor", "value", "iter_0"), 1);
  EXPECT_THAT(state.cell("scaling.factor", "value").contexts(),
              ElementsAre(Context{0}, Context("iter_0"), Context("iter_1")));
}

TEST(NamedContexts, GoThroughTheTraceAsTheyAre) {
  const support::Folder folder;
  const Texts names{"iter_1", "iter_10", "a \"quoted\" \\ name\n\tñ"};
  {
    Tracer tracer({.path = folder.path()});
    State state = tracer.start(Schema("chat"));
    for (const std::string& name : names) state.record({.node = "chat.answer", .context = name});
    for (std::size_t i = 0; i < names.size(); ++i) EXPECT_EQ(state.spans().at(i).context.name(), names[i]);
  }
  EXPECT_EQ(support::Sql(folder.path()).number("SELECT count(*) FROM spans WHERE context = 'iter_10'"), 1);
  for (const std::string& name : names)
    EXPECT_EQ(TraceReader(folder.path()).tree(1, {.context = name}).children.size(), 1U);
}

}  // namespace
}  // namespace cellflow
