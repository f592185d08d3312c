#include <atomic>
#include <filesystem>

#include "support/child.hpp"
#include "support/stores.hpp"

namespace cellflow {
namespace {

IN_STORES(Sessions, both_stores());
IN_STORES(BusySessions, every_setting());

using Cause = SessionVersion::Cause;

TEST_P(Sessions, CarryMemoryAcrossRunsUpdatesAndRestarts) {
  EXPECT_EQ(session().version(), 0U);
  session().start(manager.initial({{"core.owner", "Ada"}}));
  EXPECT_TRUE(runtime().run(adding_plan(), {{"n", 2}}, {.request_id = "r1", .session_id = "s"}).ok());
  session().update("log", 7);
  restart();
  const Memory memory = runtime().run(adding_plan(), {{"n", 3}}, {.session_id = "s"}).memory();
  EXPECT_EQ(memory.get(owner) + std::to_string(memory.get(count)), "Ada5");
  EXPECT_EQ(session().memory().get(log), Ints{7});
  EXPECT_EQ(session("other").memory().get(count), 0);
  EXPECT_THROW(session().start(manager.initial()), CheckpointError);
  EXPECT_THROW(static_cast<void>(runtime().run(adding_plan(), {{"n", 1}}, {.session_id = "s", .memory = memory})),
               CheckpointError);

  const std::vector<SessionVersion> history = session().history(2, 2);
  ASSERT_EQ(history.size(), 2U);
  EXPECT_EQ(std::tuple(history[0].number, history[0].cause, history[0].source, history[0].changed),
            std::tuple(2U, Cause::run, "r1", Texts{"workflow.count"}));
  EXPECT_EQ(std::tuple(history[1].cause, history[1].source), std::tuple(Cause::update, "log"));
}

TEST_P(Sessions, AdvanceOnlyOnSuccess) {
  session().update("add", 1);
  g.use_memory(manager);
  g.update("add", g.constant(Int{10}));
  g.node("unrelated", refuse, g.constant(Int{0}));
  EXPECT_FALSE(runtime().run(g.compile(), {}, {.session_id = "s"}).ok());
  EXPECT_THROW(session().update("add", -1), RuleViolation);
  EXPECT_EQ(session().version(), 1U);
  EXPECT_EQ(session().update("add", 1).memory.get(count), 2);
}

TEST_P(BusySessions, SixteenThreadsLoseNoUpdate) {
  const Plan plan = adding_plan();
  Runtime& shared = runtime();
  on_threads(16, [&](int thread) {
    for (int i = 0; i < 100; ++i)
      EXPECT_TRUE(shared.run(plan, {{"n", 1}}, {.session_id = "s", .durable = thread % 2 == 0}).ok());
  });
  restart();
  EXPECT_EQ(session().memory().get(count), 1600);
}

TEST_P(BusySessions, RunAtOnceAndRefuseANestedRunOnTheirOwn) {
  Latch all(3);
  Runtime& shared = runtime();
  g.use_memory(manager);
  g.output("nested", g.node("nested", [&](NodeContext& node) {
    const auto again = [&] {
      static_cast<void>(shared.run(adding_plan(), {{"n", 1}}, {.session_id = node.session_id()}));
    };
    return all.arrive_and_wait() ? thrown<CheckpointError>(again) : "the sessions did not overlap";
  }));
  const Plan plan = g.compile();
  on_threads(3, [&](int thread) {
    EXPECT_THAT(shared.run(plan, {}, {.session_id = std::to_string(thread)}).get<std::string>("nested"),
                HasSubstr("would wait for ever"));
  });
}

TEST_P(BusySessions, CanBeUpdatedByTheParallelNodesOfAnotherRun) {
  Session audit = session();
  g.map("each", g.constant(counting(200)),
        [&](const Ref<Int>& /*x*/) { g.node("audit", [&] { audit.update("add", 1); }); });
  EXPECT_EQ(error_of(runtime().run(g.compile())), "the run succeeded");
  EXPECT_EQ(audit.memory().get(count), 200);
}

TEST_P(Sessions, GiveTheirMemoryAtAVersionOrATime) {
  const Time before_all = Time::clock::now();
  for (Int i = 1; i <= 20; ++i) session().update(i % 2 == 0 ? "log" : "add", i);
  restart();
  EXPECT_EQ(session().memory_at(6).get(log), (Ints{2, 4, 6}));
  EXPECT_THAT(difference(session().memory_at(1), session().memory_at(3)),
              ElementsAre(FieldChange{"episodic.log", List{}, List{2}}, FieldChange{"workflow.count", 1, 4}));
  for (const SessionVersion& version : session().history(2)) {
    EXPECT_THAT(difference(session().memory_at(version.time), session().memory_at(version.number)), ElementsAre());
    EXPECT_THAT(difference(session().memory_at(version.time - 1ns), session().memory_at(version.number - 1)),
                ElementsAre());
  }
  EXPECT_THROW(session().memory_at(before_all), CheckpointError);
  EXPECT_THAT(thrown<CheckpointError>([&] { session().memory_at(21); }),
              HasSubstr("has no version 21; it keeps 1 to 20"));
}

TEST_P(Sessions, RollBackByAppendingAndNeedAnOverrideAgainstARule) {
  session().update("note", "first");
  session().update("note", "second");
  EXPECT_EQ(session().rollback(1).memory.get(note), "first");
  session().update("add", 5);
  EXPECT_THAT(thrown<RuleViolation>([&] { session().rollback(2); }),
              AllOf(HasSubstr("from 5 to 0"), HasSubstr("override_rules")));
  session().rollback(2, {.override_rules = true});
  restart();
  EXPECT_EQ(session().memory().get(count), 0);
  const SessionVersion last = session().history().back();
  EXPECT_EQ(std::tuple(last.number, last.cause, last.source), std::tuple(5U, Cause::rollback, "2"));
  EXPECT_THAT(last.firings,
              ElementsAre(RuleFiring{"never_decreases", "workflow.count", RuleFiring::Action::overridden, 5, 0, 0}));
  EXPECT_EQ(session().memory_at(4).get(count), 5);
}

TEST_P(Sessions, ForkAndPruneWithoutHarmingEachOther) {
  session().start(manager.initial({{"core.owner", "Ada"}}));
  for (Int i = 1; i <= 5; ++i) session().update("log", i);
  session().fork("branch", 3).update("log", 99);
  EXPECT_THROW(session().fork("branch", 1), CheckpointError);
  session().prune(2);
  restart();
  EXPECT_EQ(session().history().front().number, 5U);
  EXPECT_THROW(session().memory_at(4), CheckpointError);
  EXPECT_EQ(session().memory_at(5).get(log), (Ints{1, 2, 3, 4}));
  EXPECT_EQ(session().update("log", 6).memory.get(owner), "Ada");
  EXPECT_EQ(session("branch").memory().get(log), (Ints{1, 2, 99}));
}

TEST_P(Sessions, OpenUnderALaterSchemaAndItsRules) {
  session().update("note", "too long");
  MemorySchema later;
  const auto kept = later.add<std::string>("working.note");
  const auto added = later.add<Int>("working.added", 7);
  MemoryManager strict(later);
  strict.add_handler("same", {}, [](const Memory& memory, int /*output*/) { return memory; });
  strict.add_rule(
      rules::custom(
          "short", kept, [=](const Memory& /*before*/, const Memory& m) { return m.get(kept).size() <= 3; },
          [=](const Memory& /*before*/, const Memory& m) { return m.with(kept, m.get(kept).substr(0, 3)); }),
      OnViolation::repair);
  session().update("add", 4);
  const MemoryUpdate update = runtime().session("s", strict).update("same", 0);
  EXPECT_EQ(update.memory.get(kept) + std::to_string(update.memory.get(added)), "too7");
  EXPECT_EQ(session().history().back().firings.size(), 1U);
  EXPECT_EQ(session().memory().get(count), 4) << "a field that the other schema lacks is kept";

  MemorySchema retyped;
  retyped.add<Int>("working.note");
  EXPECT_THAT(thrown<MemoryError>([&] { runtime().session("s", MemoryManager(retyped)).memory(); }),
              HasSubstr("working.note: expected long"));
}

TEST_P(Sessions, AreKeptWithinAnAgeButNeverLoseTheirLatestOrAResumableRun) {
  RuntimeOptions options = runtime_options();
  options.retention.max_age = 50ms;
  Runtime tidy(options);
  g.pause<bool>("ask");
  EXPECT_EQ(tidy.run(g.compile(), {}, {.request_id = "waiting"}).status(), RunStatus::paused);
  for (int i = 0; i < 5; ++i)
    EXPECT_TRUE(tidy.run(adding_plan(), {{"n", 1}}, {.session_id = "s", .durable = true}).ok());
  const Session kept = tidy.session("s", manager);
  EXPECT_TRUE(eventually([&] {
    return kept.history().size() == 1 && tidy.saved_runs().size() == 1 &&
           (!in_sqlite() ||
            support::Sql(folder.path()).number("SELECT (SELECT count(*) FROM runs) + (SELECT count(*) FROM spans)") ==
                0);
  }));
  EXPECT_EQ(kept.memory().get(count), 5);
  EXPECT_TRUE(tidy.resume(g.compile(), "waiting", {.answers = {{"g.ask", "main", true}}}).ok());
  tidy.flush();
}

TEST(Pruning, DeletesThePlansThatNoRunHasAndKeepsThoseOfRunsUnderWay) {
  const support::Folder folder;
  Runtime runtime({.threads = 2, .trace = {.path = folder.path()}});
  const auto plan_of = [](int number) {
    Graph g("g" + std::to_string(number));
    g.pause<Int>("ask", g.node("one", plus_one, g.constant(Int{number})));
    return g.compile();
  };
  const support::Sql sql(folder.path());
  std::jthread pruner([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) runtime.prune(Time::clock::now());
  });
  for (int i = 0; i < 60; ++i) {
    const Plan plan = plan_of(i % 20);
    const std::string id = runtime.run(plan).request_id();
    const std::string copy = runtime.fork(id, 1);
    runtime.discard(id);
    EXPECT_EQ(runtime.checkpoints(copy).at(0).outputs.at("value"), (i % 20) + 1);
    EXPECT_EQ(sql.number(
                  "SELECT (SELECT count(*) FROM runs WHERE workflow IS NULL) + count(*) FROM spans WHERE node IS NULL"),
              0);
    if (i != 59) runtime.discard(copy);
  }
  pruner = {};
  runtime.flush();
  runtime.prune(Time::clock::now());
  EXPECT_THAT(sql.rows("SELECT count(*) FROM stored_checkpoints WHERE kind = 1; SELECT count(*) FROM stored_plans; "
                       "SELECT count(*) FROM stored_names"),
              ElementsAre("1", "0", "0"));
}

TEST_P(Sessions, AreKeptWithinASize) {
  RuntimeOptions options = runtime_options();
  options.retention.max_bytes = 1'000'000;
  {
    Runtime tidy(options);
    Session large = tidy.session("s", manager);
    for (int i = 0; i < 100; ++i) large.update("note", std::string(50'000, 'x') + std::to_string(i));
    EXPECT_TRUE(eventually([&] { return large.history().size() <= 20; }));
    EXPECT_EQ(large.memory().get(note).substr(50'000), "99");
  }
  if (in_sqlite()) {
    EXPECT_LE(std::filesystem::file_size(folder.path()), 1'200'000U);
  }
}

TEST(SessionFile, StoresALargeFieldOnceBesideOneThatChangesOften) {
  constexpr std::size_t updates = support::sanitized ? 2000 : 10'000;
  const Ledger ledger;
  const support::Folder folder;
  const auto size_after = [&](const std::function<void(Runtime&, Session)>& work) {
    {
      Runtime runtime({.trace = {.path = folder.path(), .level = TraceLevel::off}});
      work(runtime, runtime.session("s", ledger.manager));
    }
    return std::filesystem::file_size(folder.path());
  };
  const auto with_field =
      size_after([](Runtime& /*runtime*/, Session session) { session.update("note", std::string(1'000'000, 'x')); });
  const auto after_updates = size_after([](Runtime& /*runtime*/, Session session) {
    for (std::size_t i = 0; i < updates; ++i) session.update("add", 1);
  });
  EXPECT_LT(after_updates - with_field, updates * 200);

  Graph g("g");
  g.use_memory(ledger.manager);
  g.for_each("each", g.input<Ints>("xs"), [&](const Ref<Int>& x) { g.update("add", x); });
  const auto after_run = size_after([&](Runtime& runtime, const Session& /*session*/) {
    EXPECT_EQ(runtime.run(g.compile(), {{"xs", Ints(updates, 1)}}, {.session_id = "s", .durable = true})
                  .memory()
                  .get(ledger.count),
              Int{2 * updates});
  });
  EXPECT_LT(after_run - after_updates, updates * 90);
}

}  // namespace
}  // namespace cellflow
