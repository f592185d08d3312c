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

TEST_F(WorkflowFile, TimesAndOptionalsSurviveAResumeAndComeOutAsPlainData) {
  int calls = 0;
  WorkflowOptions options;
  options.functions.add_blocking("count", [&](const Map& /*with*/) { return ++calls == 1 ? refuse(1) : calls; });
  const char* const text = R"yaml(
nodes:
  start: {expr: "timestamp('2024-02-28T23:00:00.5Z')"}
  parts: {expr: "[optional.of(duration('2h')), optional.none()]"}
  gate: {call: count, after: [start, parts]}
  end: {expr: "start + parts[0].value()", after: [gate]}
outputs: {end: end, day: end.getDate(), parts: parts}
)yaml";
  const Plan plan = load(text, options).plan();
  EXPECT_EQ(error_of(runtime.run(plan, {}, {.request_id = "r", .durable = true})), "flow.gate at main: refused 1");
  const Result resumed = runtime.resume(plan, "r");
  EXPECT_EQ(resumed.get<std::string>("end"), "2024-02-29T01:00:00.5Z");
  EXPECT_EQ(resumed.get<Int>("day"), 29);
  EXPECT_EQ(resumed.get<List>("parts"), (List{"7200s", nullptr}));
}

TEST_F(WorkflowFile, HasTablesAndKeptColumnsButMakesNoRows) {
  std::ofstream(folder.path("towns.csv")) << "code,name\nOSL,Oslo\n";
  const Workflow workflow = load(R"(
inputs: {code: string}
tables: {towns: {file: towns.csv, key: code}}
keep: [id]
outputs: {town: "towns[code].name"}
results: {all: {totals: {rows: count()}}}
)");
  const Result result =
      runtime.run(workflow.plan(), workflow.inputs(Map{{"id", 7}, {"code", "OSL"}}).value_or(Inputs()));
  EXPECT_EQ(result.get<Int>("id"), 7);
  EXPECT_EQ(result.get<std::string>("town"), "Oslo");
  EXPECT_THAT(thrown<WorkflowError>([&] { load("inputs: {xs: list}\neach: {x: xs}\n"); }), HasSubstr("each"));
  EXPECT_THAT(thrown<WorkflowError>([&] { load("keep: all\n"); }), HasSubstr("keep"));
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
