// Workflow files in a host program. tests/command has the format itself.
#include <cellflow/workflow.hpp>
#include <fstream>

#include "support/database.hpp"
#include "support/waiting.hpp"

namespace cellflow {
namespace {

class WorkflowFile : public testing::Test {
 protected:
  Workflow load(const std::string& text, const WorkflowOptions& options = {}) const {
    std::ofstream(folder.path("flow.yaml")) << text;
    return Workflow::load(folder.path("flow.yaml"), options);
  }

  support::Folder folder;
  Runtime runtime{{.threads = 2}};
};

constexpr const char* orders = R"(
inputs:
  lines: list
  vip: {type: bool, default: false}
  placed: {type: date, column: Order Date, default: null}
params: {factor: 10}
where: size(lines) > 0
nodes:
  priced:
    map: {line: lines}
    nodes:
      net: {call: times, with: {a: line, b: factor}}
    yield: net
outputs: {total: priced.sum(), vip: vip, placed: placed}
)";

WorkflowOptions with_times() {
  WorkflowOptions options{.params = {{"factor", 100}}};
  options.functions.add("times", [](NodeContext& context, const Map& with) {
    if (with.at("a") == 7) throw std::runtime_error("refused in " + context.node());
    return with.at("a").as<Int>() * with.at("b").as<Int>();
  });
  return options;
}

TEST_F(WorkflowFile, IsAnOrdinaryPlanForManyRunsAtOnce) {
  const Workflow workflow = load(orders, with_times());
  on_threads(4, [&](int thread) {
    const Result result = runtime.submit(workflow.plan(), {{"lines", Ints{1, thread}}}).get();
    EXPECT_EQ(result.get<Int>("total"), 100 + (100 * thread));
    EXPECT_FALSE(result.get<bool>("vip"));
  });
  EXPECT_EQ(error_of(runtime.run(workflow.plan(), {{"lines", Ints{1, 7}}})),
            "flow.priced.net at [1]: refused in flow.priced.net");
  EXPECT_THAT(thrown<InputError>([&] { (void)runtime.run(workflow.plan(), {{"lines", 3}}); }),
              HasSubstr("expected a list, not the int 3"));
}

TEST_F(WorkflowFile, ReadsARecordAsTheCommandWould) {
  const Workflow workflow = load(orders, with_times());
  const Inputs inputs =
      workflow.inputs({{"lines", List{1}}, {"Order Date", "4 Mar 2020"}, {"other", 1}}).value_or(Inputs());
  EXPECT_EQ(runtime.run(workflow.plan(), inputs).get<std::string>("placed"), "2020-03-04");
  EXPECT_FALSE(workflow.inputs({{"lines", List{}}}).has_value());
  EXPECT_THAT(thrown<InputError>([&] { workflow.inputs({}); }), HasSubstr("\"lines\" is missing"));
}

TEST_F(WorkflowFile, CanBeDurable) {
  int calls = 0;
  WorkflowOptions options;
  options.functions.add_blocking("count", [&](const Map& /*with*/) { return ++calls == 2 ? refuse(2) : calls; });
  const Plan plan = load("nodes:\n  a: {call: count}\n  b: {call: count, after: [a]}\n", options).plan();
  EXPECT_EQ(error_of(runtime.run(plan, {}, {.request_id = "r", .durable = true})), "flow.b at main: refused 2");
  const Result resumed = runtime.resume(plan, "r");
  EXPECT_EQ(std::pair(resumed.get<Int>("a"), resumed.get<Int>("b")), std::pair(Int{1}, Int{3}));
}

TEST_F(WorkflowFile, MistakesAndWarningsHaveTheirPlace) {
  EXPECT_THAT(thrown<WorkflowError>([&] { load("nodes:\n  a: {call: timez}\n", with_times()); }),
              HasSubstr("unknown param \"factor\""));
  EXPECT_THAT(
      thrown<WorkflowError>([&] { load("nodes:\n  a: {call: timez}\n", {.functions = with_times().functions}); }),
      HasSubstr("flow.yaml:2:13: unknown function \"timez\" in node \"a\"; did you mean \"times\"?"));
  EXPECT_THAT(load("nodes:\n  a: {expr: record.x / 2}\n").warnings(),
              ElementsAre(HasSubstr("flow.yaml:2:22: warning")));
  EXPECT_THAT(thrown([] { with_times().functions.add("times", [](const Map& with) { return with; }); }),
              HasSubstr("twice"));
}

}  // namespace
}  // namespace cellflow
