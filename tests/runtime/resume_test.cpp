// Durable runs: resume, pause and fork.
#include <algorithm>
#include <atomic>
#include <cmath>

#include "runtime/random/program.hpp"
#include "runtime/random/world.hpp"
#include "support/stores.hpp"

namespace cellflow {
namespace {

IN_STORES(Resume, every_setting());
IN_STORES(SavedRuns, both_stores());

using Table = std::vector<Ints>;

// Orders of lines, priced, totalled and routed. While it is faulty, line 7 throws.
struct Orders {
  Ref<Collected<Int>> add_to(Graph& g) {
    auto totals = g.map_collect("orders", g.input<Table>("orders"), [&](const Ref<Ints>& lines) {
      auto priced = g.map("priced", lines, [&](const Ref<Int>& line) {
        return g.node(
            "net", [this](NodeContext& node, Int v) { return calls.note(node), faulty && v == 7 ? refuse(v) : v * 10; },
            line);
      });
      auto total = g.reduce("total", priced, 0, std::plus());
      const auto act = [&](const char* name) {
        return [&g, name, this] { g.node(name, [this](NodeContext& node) { calls.note(node); }); };
      };
      g.branch("route",
               when(g.node("large", [](Int v) { return v >= 100; }, total), act("review")), otherwise(act("approve")));
      return total;
    });
    g.output("report",
             g.node(
                 "report",
                 [this](NodeContext& node, const Collected<Int>& all) { return calls.note(node), all.success_count(); },
                 totals));
    return totals;
  }

  const Inputs inputs{{"orders", Table{{1, 2}, {5, 6}, {9, 7, 8}, {}, {3}}}};
  bool faulty = true;
  CallLog calls;
};

TEST_P(Resume, RunsOnlyTheFailedLineAndWhatFollowsIt) {
  Orders orders;
  g.use_memory(manager);
  auto totals = orders.add_to(g);
  g.update_each("add", totals);
  g.update_each("log", totals);
  const Plan plan = g.compile();
  const RunOptions options{.request_id = "job", .session_id = "s", .durable = true};
  EXPECT_EQ(runtime().run(plan, orders.inputs, options).memory().get(count), 170);
  const bool last_line_ran = std::ranges::count(orders.calls.take(), "g.orders.priced.net [2].[2]") != 0;

  restart();
  EXPECT_EQ(runtime().resume(plan, "job").get<int>("report"), 4);
  Texts calls = orders.calls.take();
  const bool last_line_done = std::erase(calls, "g.orders.priced.net [2].[2]") + (last_line_ran ? 1 : 0) == 1;
  EXPECT_THAT(calls, ElementsAre("g.orders.priced.net [2].[1]")) << "it failed as before, so what follows stands";

  orders.faulty = false;
  EXPECT_EQ(runtime().resume(plan, "job").get<int>("report"), 5);
  Texts expected{"g.orders.priced.net [2].[1]", "g.orders.route.review [2]", "g.report main"};
  if (!last_line_done) expected.emplace_back("g.orders.priced.net [2].[2]");
  EXPECT_THAT(orders.calls.take(), testing::UnorderedElementsAreArray(expected));

  restart();
  EXPECT_EQ(runtime().run(plan, orders.inputs, options).memory().get(count), 410)
      << "finished input is not counted twice";
  EXPECT_THAT(orders.calls.take(), ElementsAre());
  EXPECT_EQ(session().version(), 2U);
  EXPECT_EQ(session().memory().get(log), (Ints{30, 110, 240, 0, 30}));
}

TEST_P(Resume, GoesOnAfterACancelWithItsInputsIdsAndTags) {
  CallLog calls;
  std::stop_source source;
  g.output("sum", g.for_each("each", g.input<Ints>("xs"), carry(Int{0}), [&](const Ref<Int>& x, const Ref<Int>& sum) {
    return g.node(
        "add",
        [&](NodeContext& node, Int a, Int b) {
          calls.note(node);
          node.add_tag("saw " + std::to_string(a));
          if (a == 2) source.request_stop();
          return a + b;
        },
        x, sum);
  }));
  const Result first =
      runtime().run(g.compile(), {{"xs", Ints{1, 2, 3}}},
                    {.user_id = "u", .tags = {"given"}, .stop_token = source.get_token(), .durable = true});
  EXPECT_EQ(first.status(), RunStatus::cancelled);
  calls.take();
  restart();
  EXPECT_EQ(runtime().saved_runs().at(0).status, RunStatus::cancelled);
  const Result second = runtime().resume(g.compile(), first.request_id());
  EXPECT_EQ(second.get<Int>("sum"), 6);
  EXPECT_THAT(calls.take(), ElementsAre("g.each.add [2]"));
  EXPECT_EQ(second.state().user_id() + second.state().session_id(), "u" + first.state().session_id());
  EXPECT_THAT(second.state().tags(), ElementsAre("given", "saw 1", "saw 2", "saw 3"));
}

TEST_P(Resume, AnsweringOnePauseAdvancesOnlyItsIteration) {
  CallLog calls;
  g.use_memory(manager);
  auto results = g.map("each", g.constant(Ints{10, 20, 30}), [&](const Ref<Int>& x) {
    auto question = g.node("prepare", [&](NodeContext& node, Int v) { return calls.note(node), v + 1; }, x);
    return g.node(
        "finish", [&](NodeContext& node, Int v, Int answer) { return calls.note(node), v * answer; }, question,
        g.pause<Int>("ask", question));
  });
  g.update_each("log", results);
  const Plan plan = g.compile();
  const auto waiting = [](const std::vector<Pause>& pauses) {
    Texts texts;
    for (const Pause& pause : pauses)
      texts.push_back(pause.node + pause.context.to_string() + pause.question.to_json());
    return texts;
  };
  const Result first = runtime().run(plan, {}, {.request_id = "job", .session_id = "s"});
  EXPECT_EQ(first.status(), RunStatus::paused);
  EXPECT_THAT(waiting(first.pauses()), ElementsAre("g.each.ask[0]11", "g.each.ask[1]21", "g.each.ask[2]31"));
  EXPECT_EQ(calls.take().size(), 3U);

  restart();
  EXPECT_THAT(thrown<SessionHeld>([&] { session().update("add", 1); }), HasSubstr(R"(held by the paused run "job")"));
  EXPECT_THROW(static_cast<void>(runtime().run(adding_plan(), {{"n", 1}}, {.session_id = "s"})), SessionHeld);
  const auto answer = [&](std::vector<Answer> answers) {
    return runtime().resume(plan, "job", {.answers = std::move(answers)});
  };
  EXPECT_THAT(
      thrown<InputError>([&] { static_cast<void>(answer({{"g.each.ask", "[0]", 1}, {"g.each.ask", "[1]", "two"}})); }),
      HasSubstr("g.each.ask at [1]: expected long"));
  EXPECT_EQ(answer({{"g.each.ask", "[1]", 2}}).status(), RunStatus::paused);
  EXPECT_THAT(calls.take(), ElementsAre("g.each.finish [1]"));

  restart();
  EXPECT_THAT(waiting(runtime().saved_runs().at(0).pauses), ElementsAre("g.each.ask[0]11", "g.each.ask[2]31"));
  EXPECT_THAT(thrown<CheckpointError>([&] { static_cast<void>(answer({{"g.each.ask", "[1]", 5}})); }),
              HasSubstr("is not waiting"));
  EXPECT_EQ(answer({{"g.each.ask", "[2]", 3}, {"g.each.ask", "[0]", 1}}).memory().get(log), (Ints{11, 42, 93}));
  EXPECT_THAT(calls.take(), UnorderedElementsAre("g.each.finish [0]", "g.each.finish [2]"));
  EXPECT_EQ(session().paused_run(), std::nullopt);
  if (in_sqlite()) {
    runtime().flush();
    EXPECT_THAT(support::Sql(folder.path()).rows("SELECT status FROM runs WHERE request_id = 'job'"),
                ElementsAre("paused", "paused", "ok"));
  }
}

TEST_P(Resume, AForkRerunsNoEarlierNodeAndSurvivesPruning) {
  Orders orders;
  orders.faulty = false;
  g.use_memory(manager);
  g.update_each("add", orders.add_to(g));
  const Plan plan = g.compile();
  session().update("add", 1000);
  ASSERT_TRUE(runtime().run(plan, orders.inputs, {.request_id = "job", .session_id = "s", .durable = true}).ok());
  Texts later = orders.calls.take();

  const std::vector<Checkpoint> history = runtime().checkpoints("job");
  const auto point = std::ranges::find(history, Context("[2].[1]"), &Checkpoint::context);
  ASSERT_NE(point, history.end());
  EXPECT_EQ(point->outputs, (Map{{"value", 70}}));
  for (auto earlier = history.begin(); earlier <= point; ++earlier)
    std::erase(later, earlier->node + ' ' + earlier->context.to_string());
  EXPECT_EQ(runtime().fork("job", point->sequence, {.request_id = "copy", .session_id = "branch"}), "copy");
  const std::string detached = runtime().fork("job", 0);

  EXPECT_EQ(runtime().resume(plan, "copy").memory().get(count), 1410);
  EXPECT_THAT(orders.calls.take(), testing::UnorderedElementsAreArray(later));
  EXPECT_EQ(session("branch").memory().get(count), 1410);
  EXPECT_EQ(runtime().checkpoints("job").size(), history.size());
  EXPECT_EQ(session().version(), 2U);

  runtime().prune(Time::clock::now());
  restart();
  EXPECT_EQ(runtime().saved_run("job").has_value(), false);
  EXPECT_EQ(runtime().resume(plan, detached).memory().get(count), 1410);
  EXPECT_EQ(session("branch").memory().get(count), 1410);
}

TEST_P(Resume, EveryPrefixOfARandomGraphsLogResumesToTheSameEnding) {
  static model::World world;
  for (std::uint64_t seed = 0; seed < 40 && !HasFailure(); ++seed) {
    if (model::may_pause(seed)) continue;
    const model::Body program = model::generate(seed);
    const Plan plan = model::build(program, world);
    const model::Ending expected = model::interpret(program, 1);
    if (expected.spans.size() > 400) continue;
    const std::string id = runtime().run(plan, {{"input", 1}}, {.durable = true}).request_id();
    const std::size_t total = runtime().checkpoints(id).size();
    for (const std::size_t sequence : {total / 3, total / 2, total}) {
      SCOPED_TRACE("seed " + std::to_string(seed) + ", checkpoint " + std::to_string(sequence));
      const std::string copy = runtime().fork(id, sequence);
      model::expect_ending(runtime().resume(plan, copy), expected);
      if (!expected.anything_failed) {
        EXPECT_EQ(runtime().checkpoints(copy).size(), total);
      }
    }
  }
}

TEST_P(SavedRuns, AChangedPlanIsRefusedByName) {
  const auto make = [](const char* name, auto result, Int constant, bool swapped) {
    Graph graph("g");
    auto a = graph.input<Int>("a");
    auto b = graph.constant(constant);
    graph.node(name, [=](Int /*a*/, Int /*b*/) { return result; }, swapped ? b : a, swapped ? a : b);
    return graph.compile();
  };
  ASSERT_TRUE(runtime().run(make("first", 1, 5, false), {{"a", 1}}, {.request_id = "job", .durable = true}).ok());
  restart();
  const auto refusal = [&](const Plan& plan) {
    return thrown<CheckpointError>([&] { static_cast<void>(runtime().resume(plan, "job")); });
  };
  EXPECT_EQ(
      refusal(make("renamed", 1, 5, false)),
      R"(cannot resume the run "job", since its plan has changed: the node g.first is gone; the node g.renamed is new)");
  EXPECT_THAT(refusal(make("first", 1.0, 5, false)), HasSubstr("g.first has changed its type from int to double"));
  EXPECT_THAT(refusal(make("first", 1, 6, false)), HasSubstr("constant 1 has changed its value from 5 to 6"));
  EXPECT_THAT(refusal(make("first", 1, 5, true)), HasSubstr("g.first has changed its inputs or edges"));
  EXPECT_EQ(refusal(make("first", 2, 5, false)), "nothing was thrown");
  EXPECT_THAT(thrown<CheckpointError>([&] {
                static_cast<void>(
                    runtime().run(make("first", 1, 5, false), {{"a", 2}}, {.request_id = "job", .durable = true}));
              }),
              HasSubstr(R"(another value of the input "a")"));
  EXPECT_THAT(thrown<CheckpointError>([&] { runtime().checkpoints("jab"); }),
              HasSubstr(R"(no durable run has the request id "jab")"));
}

TEST_P(SavedRuns, RestoreValuesWithTheTypesAndBitsThatTheyHad) {
  using Pairs = std::vector<std::pair<std::uint8_t, std::optional<float>>>;
  const Value dynamic =
      List{3, 3.0, -0.0, INT64_MIN, UINT64_MAX, std::string("\0\xFF", 2), nullptr, Map{{"z", true}, {"a", List{}}}};
  int calls = 0;
  auto [value, pairs, nan, text] =
      g.node("make", [&] { return ++calls, std::tuple{dynamic, Pairs{{255, 0.1F}, {0, {}}}, std::nan("1"), "short"}; });
  g.output("value", value);
  g.output("pairs", pairs);
  g.output("nan", nan);
  g.output("text", text);
  ASSERT_TRUE(runtime().run(g.compile(), {}, {.request_id = "job", .durable = true}).ok());
  restart();
  const Result result = runtime().resume(g.compile(), "job");
  EXPECT_EQ(calls, 1);
  EXPECT_EQ(result.get<Value>("value"), dynamic);
  EXPECT_EQ(result.get<Value>("value").to_json(), dynamic.to_json());
  ASSERT_NE(result.get<Value>("pairs").get_if<Pairs>(), nullptr);
  EXPECT_EQ(result.get<Pairs>("pairs"), (Pairs{{255, 0.1F}, {0, {}}}));
  EXPECT_EQ(std::bit_cast<std::uint64_t>(result.get<double>("nan")), std::bit_cast<std::uint64_t>(std::nan("1")));
  EXPECT_EQ(result.get<std::string>("text"), "short");
}

TEST_P(SavedRuns, WhatCouldNotBeRestoredIsRefused) {
  struct Handle {};
  bool ran = false;
  g.node("hidden", [&] { return ran = true, Value(List{Value::of(Ints{1})}); });
  EXPECT_THAT(error_of(runtime().run(g.compile(), {}, {.durable = true})),
              HasSubstr("g.hidden at main: a Value that holds a std::vector<long>"));
  ran = false;
  g.node("open", [] { return Handle(); });
  EXPECT_THAT(thrown<CheckpointError>([&] { static_cast<void>(runtime().run(g.compile(), {}, {.durable = true})); }),
              AllOf(HasSubstr("g.open.value"), HasSubstr("no Codec")));
  EXPECT_FALSE(ran);
}

TEST_P(SavedRuns, AreRefusedOnceTheirSessionHasMovedOnButCanBeForked) {
  bool faulty = true;
  g.use_memory(manager);
  g.for_each("each", g.constant(Ints{1, 2}), [&](const Ref<Int>& x) { g.update("log", x); });
  g.update("add", g.node("last", [&] { return faulty ? refuse(0) : 5; }));
  const Plan plan = g.compile();
  EXPECT_FALSE(runtime().run(plan, {}, {.request_id = "job", .session_id = "s", .durable = true}).ok());
  EXPECT_THAT(runtime().checkpoints("job").at(1).changed, ElementsAre("episodic.log"));
  for (std::size_t sequence = 0; sequence <= 2; ++sequence)
    EXPECT_EQ(runtime().memory_at("job", sequence, manager).get(log), counting(sequence, 1));
  EXPECT_THROW(runtime().memory_at("job", 3, manager), CheckpointError);

  session().update("add", 1);
  faulty = false;
  EXPECT_THAT(thrown<CheckpointError>([&] { static_cast<void>(runtime().resume(plan, "job")); }),
              HasSubstr("has moved on from version 0 to 1; fork the run instead"));
  EXPECT_EQ(runtime().resume(plan, runtime().fork("job", 2)).memory().get(count), 5);
  EXPECT_EQ(session().memory().get(count), 1);
}

TEST_P(SavedRuns, ARetryRerunsOnlyWhatItChangesAndGivesOtherWorkAnotherKey) {
  bool faulty = true;
  Texts keys;
  CallLog calls;
  auto all = g.map_collect("each", g.constant(Ints{10, 20}), [&](const Ref<Int>& x) {
    return g.node("check", [&](Int v) { return faulty && v == 20 ? refuse(v) : v; }, x);
  });
  auto [good, first] = g.node(
      "summary",
      [](const Collected<Int>& outcomes) { return std::tuple{outcomes.success_count(), outcomes[0].value()}; }, all);
  g.node("charge", [&](NodeContext& node, std::size_t /*count*/) { keys.push_back(node.idempotency_key()); }, good);
  g.node("mail", [&](NodeContext& node, Int /*amount*/) { calls.note(node); }, first);
  ASSERT_TRUE(runtime().run(g.compile(), {}, {.request_id = "job", .durable = true}).ok());
  runtime().prune(Time::clock::now());
  faulty = false;
  ASSERT_TRUE(runtime().resume(g.compile(), "job").ok());
  EXPECT_THAT(calls.take(), ElementsAre("g.mail main"));
  ASSERT_EQ(keys.size(), 2U);
  EXPECT_NE(keys[0], keys[1]);
}

TEST_P(SavedRuns, KeepTheVersionThatTheyStartedFromThroughAnyPruning) {
  Int failing_from = 2;
  g.use_memory(manager);
  g.update_each("add", g.map_collect("each", g.constant(Ints{1, 2, 3}), [&](const Ref<Int>& x) {
    auto checked = g.node("check", [&](Int v) { return v >= failing_from ? refuse(v) : v; }, x);
    g.branch("last", when(g.node("is_last", [](Int v) { return v == 3; }, checked), [&] { g.pause<bool>("ask"); }));
    return checked;
  }));
  const Plan plan = g.compile();
  session().update("add", 100);
  for (; failing_from <= 4; ++failing_from) {
    EXPECT_EQ(runtime().run(plan, {}, {.request_id = "job", .session_id = "s"}).status(),
              failing_from < 4 ? RunStatus::ok : RunStatus::paused);
    session().prune(2);
    runtime().prune(Time::clock::now());
  }
  EXPECT_EQ(runtime().resume(plan, "job", {.answers = {{"g.each.last.ask", "[2]", true}}}).memory().get(count), 106);
  runtime().prune(session().history().back().time);
  EXPECT_EQ(runtime().resume(plan, "job").memory().get(count), 106);
}

TEST_P(SavedRuns, AnAnswerIsCommittedBeforeItIsActedOn) {
  g.output("saved",
           g.node("act", [&](bool /*answer*/) { return runtime().checkpoints("job").size(); }, g.pause<bool>("ask")));
  EXPECT_EQ(runtime().run(g.compile(), {}, {.request_id = "job"}).status(), RunStatus::paused);
  EXPECT_EQ(runtime().resume(g.compile(), "job", {.answers = {{"g.ask", "main", true}}}).get<int>("saved"), 1);
}

TEST_P(SavedRuns, AChangedRuleOrNormalEndIsRefused) {
  const auto make = [&](const Texts& order, std::uint64_t limit) {
    MemoryManager ordered = manager;
    ordered.add_rule(rules::never_decreases(note, order), OnViolation::reject);
    Graph graph("g");
    graph.use_memory(ordered);
    graph.while_loop("loop", carry(), [] { return true; }, [] {}, {.max_iterations = limit, .stop_at_max = true});
    return graph.compile();
  };
  ASSERT_TRUE(runtime().run(make({"", "mid"}, 2), {}, {.request_id = "job", .durable = true}).ok());
  const auto refusal = [&](const Plan& plan) {
    return thrown<CheckpointError>([&] { static_cast<void>(runtime().resume(plan, "job")); });
  };
  EXPECT_THAT(refusal(make({"", "medium"}, 2)),
              HasSubstr("never_decreases on working.note has changed its parameters"));
  EXPECT_THAT(refusal(make({"", "mid"}, 4)), HasSubstr("g.loop has changed its normal end from 2 iterations to 4"));
}

TEST_P(SavedRuns, DiscardingAPausedOneFreesItsSession) {
  g.use_memory(manager);
  g.pause<bool>("ask");
  EXPECT_EQ(error_of(runtime().run(g.compile(), {}, {.request_id = "job", .session_id = "s"})),
            "g.ask at main: paused, waiting for an answer");
  EXPECT_EQ(session().paused_run(), "job");
  runtime().discard("job");
  EXPECT_EQ(session().update("add", 1).memory.get(count), 1);
  EXPECT_THROW(runtime().discard("job"), CheckpointError);
}

TEST_P(SavedRuns, TheSameRequestFromManyThreadsRunsOnce) {
  std::atomic<int> calls = 0;
  g.output("n", g.node("once", [&] { return ++calls; }));
  const Plan plan = g.compile();
  Runtime& shared = runtime();
  on_threads(8, [&](int /*thread*/) {
    EXPECT_EQ(shared.run(plan, {}, {.request_id = "job", .durable = true}).get<int>("n"), 1);
  });
}

}  // namespace
}  // namespace cellflow
