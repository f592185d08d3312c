// Versions of a plan, and the lists of saved runs.
#include <atomic>

#include "support/stores.hpp"

namespace cellflow {
namespace {

struct Edition {
  std::string version{};
  Int factor = 1;
  bool has_bonus = false;  // an input with a default, and two nodes
  bool needs_bonus = false;
};

class Editions : public InEachStore {
 protected:
  Plan plan_of(const Edition& edition) {
    Graph graph("orders");
    if (!edition.version.empty()) graph.set_version(edition.version);
    const auto n = graph.input<Int>("n");
    if (edition.has_bonus) {
      const auto bonus = edition.needs_bonus ? graph.input<Int>("bonus") : graph.input<Int>("bonus", 7);
      graph.output("extra", graph.node("extra", std::plus<Int>(), n, graph.node("double", twice, bonus)));
    }
    const auto price = [this](Int value) { return value + (++prices * 1000); };
    const auto total = [factor = edition.factor](Int priced, Int answer) { return priced + (answer * factor); };
    const auto priced = graph.node("price", price, n);
    graph.output("total", graph.node("total", total, priced, graph.pause<Int>("ask", priced)));
    return graph.compile();
  }

  void start(const Plan& plan, const std::string& id) {
    EXPECT_EQ(runtime().run(plan, {{"n", 1}}, {.request_id = id}).status(), RunStatus::paused);
  }

  Result answer(const Plan& plan, const std::string& id, bool allow_additions = false) {
    return runtime().resume(plan, id, {.answers = {{"orders.ask", "main", 20}}, .allow_additions = allow_additions});
  }

  Texts ids(const SavedRunFilter& filter) {
    Texts found;
    for (const SavedRun& run : runtime().saved_runs(filter)) found.push_back(run.request_id);
    return found;
  }

  std::atomic<Int> prices{0};
};

INSTANTIATE_TEST_SUITE_P(Stores, Editions, testing::ValuesIn(both_stores()), testing::PrintToStringParamName());

TEST_P(Editions, HaveTheirNameOrADigestOfTheirShape) {
  EXPECT_EQ(plan_of({.version = "v1"}).version(), "v1");
  EXPECT_EQ(plan_of({}).version(), plan_of({.factor = 2}).version());
  EXPECT_NE(plan_of({}).version(), plan_of({.has_bonus = true}).version());
}

TEST_P(Editions, ResumeOnlyTheirOwnRuns) {
  start(plan_of({.version = "v1"}), "old");
  restart();
  EXPECT_EQ(runtime().saved_run("old").value_or(SavedRun()).version, "v1");
  EXPECT_THAT(thrown<CheckpointError>([&] { (void)answer(plan_of({.version = "v2"}), "old"); }),
              AllOf(HasSubstr("v1"), HasSubstr("v2")));
  EXPECT_EQ(answer(plan_of({.version = "v1"}), "old").get<Int>("total"), 1021);
}

TEST_P(Editions, FireTheirTimersSideBySide) {
  const auto sleeper = [&](const std::string& version, Int step) {
    Graph graph("sleeper");
    graph.set_version(version);
    graph.use_memory(manager);
    graph.update("log", graph.node("step", [step] { return step; }).after(graph.sleep("wait", 50ms)));
    return graph.compile();
  };
  const std::vector<Plan> plans{sleeper("v1", 1), sleeper("v2", 2)};
  for (const Plan& plan : plans) (void)runtime().run(plan, {}, {.session_id = plan.version()});
  restart();
  EXPECT_TRUE(runtime().recover(plans).missing_plans.empty());
  ASSERT_TRUE(eventually([&] { return ids({.status = RunStatus::ok}).size() == 2; }));
  EXPECT_THAT(session("v1").memory().get(log), ElementsAre(1));
  EXPECT_THAT(session("v2").memory().get(log), ElementsAre(2));
}

TEST_P(Editions, WithAdditionsAreAcceptedOnRequestAndRepeatNoNode) {
  start(plan_of({}), "old");
  restart();
  const Plan larger = plan_of({.has_bonus = true});
  EXPECT_THAT(thrown<CheckpointError>([&] { (void)answer(larger, "old"); }), HasSubstr("plan has changed"));
  const Result result = answer(larger, "old", /*allow_additions=*/true);
  EXPECT_EQ(result.get<Int>("total"), 1021);
  EXPECT_EQ(result.get<Int>("extra"), 15);
  restart();
  EXPECT_EQ(runtime().saved_run("old").value_or(SavedRun()).version, larger.version());
  EXPECT_EQ(runtime().resume(larger, "old").get<Int>("total"), 1021);
  EXPECT_EQ(prices, 1);
}

TEST_P(Editions, ThatRemoveANodeOrNeedANewInputAreRefused) {
  start(plan_of({}), "small");
  start(plan_of({.has_bonus = true}), "large");
  EXPECT_THAT(thrown<CheckpointError>([&] { (void)answer(plan_of({}), "large", true); }),
              HasSubstr("plan has changed"));
  EXPECT_THAT(thrown([&] { (void)answer(plan_of({.has_bonus = true, .needs_bonus = true}), "small", true); }),
              HasSubstr("bonus"));
  EXPECT_EQ(answer(plan_of({}), "small").get<Int>("total"), 1021);
}

TEST_P(Editions, FilterAndPageTheSavedRuns) {
  for (const char* id : {"d", "a", "c"}) start(plan_of({.version = "v1"}), id);
  start(plan_of({.version = "v2"}), "b");
  EXPECT_TRUE(answer(plan_of({.version = "v1"}), "c").ok());
  (void)runtime().run(adding_plan(), {{"n", 1}}, {.request_id = "e", .session_id = "s", .durable = true});
  EXPECT_THAT(ids({.workflow = "orders"}), ElementsAre("a", "b", "c", "d"));
  EXPECT_THAT(ids({.version = "v1", .status = RunStatus::paused}), ElementsAre("a", "d"));
  EXPECT_THAT(ids({.session_id = "s"}), ElementsAre("e"));
  EXPECT_THAT(ids({.limit = 2}), ElementsAre("a", "b"));
  EXPECT_THAT(ids({.version = "v1", .after = "a", .limit = 1}), ElementsAre("c"));
  EXPECT_THAT(ids({.after = "e"}), ElementsAre());
}

}  // namespace
}  // namespace cellflow
