// Sleeps, pauses that expire or are answered early, and runs that queue behind them.
#include <atomic>

#include "support/stores.hpp"
#include "support/waiting.hpp"

namespace cellflow {
namespace {

RunStatus status_of_run(Runtime& runtime, const std::string& id) {
  const std::optional<SavedRun> run = runtime.saved_run(id);
  return run ? run->status : RunStatus::queued;
}

bool ends_as(Runtime& runtime, const std::string& id, RunStatus status) {
  return eventually([&] { return status_of_run(runtime, id) == status; });
}

// It sleeps for its input "seconds", and then appends its input "n" to the log.
Plan sleeping_plan(const Ledger& ledger) {
  Graph g("sleeping");
  g.use_memory(ledger.manager);
  const Node slept = g.sleep("wait", g.input<double>("seconds"));
  g.update("log", g.node("wake", [](Int n) { return n; }, g.input<Int>("n")).after(slept));
  return g.compile();
}

Result sleep_in_session(Runtime& runtime, const Plan& plan, Int n, double seconds, const std::string& session = "s") {
  return runtime.run(plan, {{"n", n}, {"seconds", seconds}},
                     {.request_id = "run" + std::to_string(n), .session_id = session, .queue_if_session_held = true});
}

IN_STORES(Sleeps, every_setting());

TEST_P(Sleeps, PauseTheRunUntilTheirTimeWhateverResumesIt) {
  const Plan plan = sleeping_plan(*this);
  const Time before = Time::clock::now();
  const Result first = sleep_in_session(runtime(), plan, 1, 3 * 86'400);
  EXPECT_EQ(first.status(), RunStatus::paused);
  EXPECT_TRUE(first.pauses().empty());
  EXPECT_GE(first.wakes_at().value_or(Time()), before + 72h);
  restart();
  const Result second = runtime().resume(plan, "run1");
  EXPECT_EQ(second.status(), RunStatus::paused);
  EXPECT_EQ(second.wakes_at(), first.wakes_at());
  EXPECT_EQ(runtime().saved_run("run1").value_or(SavedRun()).wakes_at, first.wakes_at());
  EXPECT_THAT(thrown<CheckpointError>(
                  [&] { (void)runtime().resume(plan, "run1", {.answers = {{"sleeping.wait", "main", true}}}); }),
              HasSubstr("not waiting for an answer"));
}

TEST_P(Sleeps, AllEndOnceAndNoneEarlyAlsoAcrossARestart) {
  const Plan plan = sleeping_plan(*this);
  std::vector<std::optional<Time>> ends;
  for (const Int n : counting(40)) {
    const double seconds = 0.02 + (0.003 * static_cast<double>(n));
    ends.push_back(sleep_in_session(runtime(), plan, n, seconds, std::to_string(n)).wakes_at());
  }
  restart();
  runtime().recover({plan});
  for (const Int n : counting(40)) {
    ASSERT_TRUE(ends_as(runtime(), "run" + std::to_string(n), RunStatus::ok));
    const Session own = session(std::to_string(n));
    EXPECT_THAT(own.memory().get(log), ElementsAre(n));
    EXPECT_GE(own.history().at(0).time, ends[static_cast<std::size_t>(n)].value_or(Time()));
  }
}

TEST_P(Sleeps, InALoopBeginAfreshInEachIteration) {
  g.use_memory(manager);
  g.for_each("each", g.constant(counting(3)),
             [&](const Ref<Int>& n) { g.update("log", g.node("wake", twice, n).after(g.sleep("wait", 5ms))); });
  (void)runtime().run(g.compile(), {}, {.request_id = "job", .session_id = "s"});
  ASSERT_TRUE(ends_as(runtime(), "job", RunStatus::ok));
  EXPECT_THAT(session().memory().get(log), ElementsAre(0, 2, 4));
}

TEST_P(Sleeps, EndWithinTheAttemptWhileOtherNodesRun) {
  Latch woken;
  g.node("wake", [&] { woken.count_down(); }).after(g.sleep("wait", 5ms));
  g.output("saw", g.node("watch", [&] { return woken.wait(); }).blocking());
  EXPECT_TRUE(runtime().run(g.compile()).get<bool>("saw"));
}

TEST_P(Sleeps, LetLaterRunsOfTheSessionQueueAndACancelStartsThem) {
  const Plan plan = sleeping_plan(*this);
  EXPECT_EQ(sleep_in_session(runtime(), plan, 9, 3600).status(), RunStatus::paused);
  for (const Int n : {3, 1, 4, 2}) EXPECT_EQ(sleep_in_session(runtime(), plan, n, 0.002).status(), RunStatus::paused);
  EXPECT_EQ(runtime().saved_runs({.status = RunStatus::queued}).size(), 4U);
  EXPECT_THAT(thrown<SessionHeld>([&] { (void)runtime().run(adding_plan(), {{"n", 1}}, {.session_id = "s"}); }),
              HasSubstr("run9"));
  restart();
  runtime().recover({plan});
  EXPECT_TRUE(runtime().cancel("run4"));
  EXPECT_TRUE(runtime().cancel("run9"));
  ASSERT_TRUE(ends_as(runtime(), "run2", RunStatus::ok));
  EXPECT_THAT(session().memory().get(log), ElementsAre(3, 1, 2));
  EXPECT_EQ(session().paused_run(), std::nullopt);
}

IN_STORES(TimedPauses, every_setting());

TEST_P(TimedPauses, TakeTheirFallbackAfterARestartAndThenNoAnswer) {
  g.output("answer", g.pause<Int>("ask").timeout(30ms).fallback([] { return Int{-1}; }));
  const Plan plan = g.compile();
  const Result first = runtime().run(plan, {}, {.request_id = "job"});
  for (const Pause& pause : first.pauses()) EXPECT_EQ(pause.expires_at, first.wakes_at());
  restart();
  runtime().recover({plan});
  ASSERT_TRUE(ends_as(runtime(), "job", RunStatus::ok));
  EXPECT_THAT(
      thrown<CheckpointError>([&] { (void)runtime().resume(plan, "job", {.answers = {{"g.ask", "main", 5}}}); }),
      HasSubstr("not waiting"));
  EXPECT_EQ(runtime().resume(plan, "job").get<Int>("answer"), -1);
}

TEST_P(TimedPauses, FailWithoutAFallbackAndFreeTheSession) {
  g.use_memory(manager);
  g.update("add", g.pause<Int>("ask").timeout(5ms));
  (void)runtime().run(g.compile(), {}, {.request_id = "job", .session_id = "s"});
  ASSERT_TRUE(ends_as(runtime(), "job", RunStatus::failed));
  EXPECT_THAT(runtime().saved_run("job").value_or(SavedRun()).error, AllOf(HasSubstr("g.ask"), HasSubstr("timed out")));
  session().update("add", 1);
}

TEST_P(TimedPauses, ThatAreAnsweredInTimeHaveNoTimerLeft) {
  g.output("answer", g.pause<Int>("ask").timeout(72h));
  const Plan plan = g.compile();
  EXPECT_TRUE(runtime().run(plan, {}, {.request_id = "job"}).wakes_at());
  EXPECT_EQ(runtime().resume(plan, "job", {.answers = {{"g.ask", "main", 5}}}).get<Int>("answer"), 5);
  EXPECT_EQ(runtime().saved_run("job").value_or(SavedRun()).wakes_at, std::nullopt);
  restart();
  EXPECT_TRUE(runtime().recover({}).missing_plans.empty());
}

IN_STORES(EarlyAnswers, every_setting());

TEST_P(EarlyAnswers, ReachTheirNodesWhileTheRestOfTheRunGoesOn) {
  Latch asked(3);
  Latch used(3);
  const auto use = [&](Int answer) {
    used.count_down();
    return answer;
  };
  g.output("answers", g.map("each", g.constant(counting(3)),
                            [&](const Ref<Int>& n) { return g.node("use", use, g.pause<Int>("ask", n)); }));
  g.output("saw", g.node("watch", [&] { return used.wait(); }).blocking());
  const Plan plan = g.compile();
  const auto count_questions = [&](const NodeEvent& event) {
    if (event.kind == NodeEvent::Kind::paused) asked.count_down();
  };
  const RunHandle run = runtime().submit(plan, {}, {.request_id = "job", .on_event = count_questions});
  ASSERT_TRUE(asked.wait());
  runtime().flush();
  const SavedRun saved = runtime().saved_run("job").value_or(SavedRun());
  EXPECT_EQ(saved.status, RunStatus::running);
  ASSERT_EQ(saved.pauses.size(), 3U);
  for (const Pause& pause : saved.pauses)
    runtime().submit_resume(plan, "job", {.answers = {{pause.node, pause.context, pause.question.as<Int>() + 10}}});
  EXPECT_TRUE(run.get().get<bool>("saw"));
  EXPECT_THAT(run.get().get<Ints>("answers"), ElementsAre(10, 11, 12));
}

TEST_P(EarlyAnswers, AreNotLostIfTheyComeJustAsTheRunPauses) {
  g.output("answer", g.pause<Int>("ask"));
  g.node("work", [](Int n) { keep_busy(n * 2us); }, g.input<Int>("n"));
  const Plan plan = g.compile();
  for (const Int n : counting(60)) {
    Latch asked;
    const auto on_event = [&](const NodeEvent& event) {
      if (event.kind == NodeEvent::Kind::paused) asked.count_down();
    };
    const RunHandle run = runtime().submit(plan, {{"n", n}}, {.on_event = on_event});
    ASSERT_TRUE(asked.wait());
    EXPECT_EQ(runtime().resume(plan, run.request_id(), {.answers = {{"g.ask", "main", n}}}).get<Int>("answer"), n);
    run.wait();
  }
}

}  // namespace
}  // namespace cellflow
