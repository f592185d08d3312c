// Runs that were accepted and then interrupted, by a shutdown or by the death of their process.
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <iostream>

#include "support/child.hpp"
#include "support/stores.hpp"
#include "support/waiting.hpp"

namespace cellflow {
namespace {

// A step that `work` makes of the input "n" is appended to the log.
Plan logging_plan(const Ledger& ledger, const std::function<Int(NodeContext&, Int)>& work) {
  Graph g("logging");
  g.use_memory(ledger.manager);
  const auto step = [work](NodeContext& node, Int n) { return work(node, n); };
  g.update("log", g.node("work", step, g.input<Int>("n")).blocking());
  return g.compile();
}

Int pass_on(NodeContext& /*node*/, Int n) { return n; }
Int wait_to_be_stopped(NodeContext& node, Int /*n*/) { wait_for_stop(node.stop_token()); }

RunHandle submit_step(Runtime& runtime, const Plan& plan, Int n, const std::string& session = "s") {
  return runtime.submit(plan, {{"n", n}},
                        {.request_id = "step" + std::to_string(n), .session_id = session, .durable = true});
}

// The ids sort differently from the order of arrival.
const support::Role accept_and_die("accept_and_die", [](const support::Arguments& arguments) {
  const Ledger ledger;
  Runtime runtime({.trace = {.path = arguments.at(0)}, .limits = {.max_in_flight = 1, .max_queued = 2}});
  const Plan plan = logging_plan(ledger, wait_to_be_stopped);
  for (const Int n : {3, 1, 2}) submit_step(runtime, plan, n).wait_until_saved();
  return raise(SIGKILL);
});

// The step 13 kills the process. Any other takes long enough to be under way when that happens.
const support::Role recover_and_die("recover_and_die", [](const support::Arguments& arguments) {
  const Ledger ledger;
  Runtime runtime({.trace = {.path = arguments.at(0)}, .recovery = {.max_crashes = 3}});
  const Plan plan = logging_plan(ledger, [&runtime](NodeContext& /*node*/, Int n) {
    runtime.flush();
    std::this_thread::sleep_for(n == 13 ? 20ms : 300ms);
    return n == 13 ? raise(SIGKILL) : n;
  });
  std::vector<RunHandle> runs = runtime.recover({plan}).runs;
  if (runtime.saved_runs().empty()) runs = {submit_step(runtime, plan, 7, "good"), submit_step(runtime, plan, 13)};
  for (const RunHandle& run : runs) run.wait();
  return 0;
});

class Recovering : public testing::Test, protected Ledger {
 protected:
  RuntimeOptions options() const { return {.threads = 2, .trace = {.path = folder.path()}}; }

  static void expect_all_ok(const RecoveryReport& recovery, std::size_t count) {
    EXPECT_EQ(recovery.runs.size(), count);
    for (const RunHandle& run : recovery.runs) EXPECT_TRUE(run.get().ok()) << error_of(run.get());
  }

  void accept_three_and_shut_down() const {
    RuntimeOptions one_at_a_time = options();
    one_at_a_time.limits = {.max_in_flight = 1, .max_queued = 2};
    Runtime runtime(one_at_a_time);
    for (const Int n : {3, 1, 2}) submit_step(runtime, stuck, n);
    runtime.flush();
    EXPECT_EQ(runtime.saved_runs().size(), 3U);
    EXPECT_EQ(runtime.saved_run("step2").value_or(SavedRun()).status, RunStatus::queued);
  }

  Ints log_of(Runtime& runtime, const std::string& session = "s") const {
    return runtime.session(session, manager).memory().get(log);
  }

  const support::Folder folder;
  const Plan plan = logging_plan(*this, pass_on);
  const Plan stuck = logging_plan(*this, wait_to_be_stopped);
};

TEST_F(Recovering, AfterAShutdownRunsAllThatWereAcceptedInTheirOrderAndOnlyOnce) {
  accept_three_and_shut_down();
  Runtime runtime(options());
  const RecoveryReport first = runtime.recover({plan});
  expect_all_ok(runtime.recover({plan}), 0);
  expect_all_ok(first, 3);
  EXPECT_THAT(log_of(runtime), ElementsAre(3, 1, 2));
  expect_all_ok(runtime.recover({plan}), 0);
}

TEST_F(Recovering, AfterAKillRunsAllThatWereSaved) {
  EXPECT_EQ(support::Child(accept_and_die, {folder.path()}).wait(), 128 + SIGKILL);
  Runtime runtime(options());
  expect_all_ok(runtime.recover({plan}), 3);
  EXPECT_THAT(log_of(runtime), ElementsAre(3, 1, 2));
}

TEST_F(Recovering, ComesBeforeANewRunOfTheSessionEvenUnasked) {
  EXPECT_EQ(support::Child(accept_and_die, {folder.path()}).wait(), 128 + SIGKILL);
  Runtime runtime(options());
  EXPECT_TRUE(runtime.run(plan, {{"n", 4}}, {.session_id = "s"}).ok());
  EXPECT_THAT(log_of(runtime), ElementsAre(3, 1, 2, 4));
}

TEST_F(Recovering, LosesNoRunWhoseSessionHasBeenUpdatedSince) {
  accept_three_and_shut_down();
  Runtime runtime(options());
  runtime.session("s", manager).update("log", 9);
  expect_all_ok(runtime.recover({plan}), 3);
  EXPECT_THAT(log_of(runtime), ElementsAre(9, 3, 1, 2));
}

TEST_F(Recovering, LeavesOutWhatAUserHasCancelled) {
  {
    Runtime runtime(options());
    const RunHandle by_handle = submit_step(runtime, stuck, 1, "a");
    const RunHandle by_id = submit_step(runtime, stuck, 2, "b");
    submit_step(runtime, stuck, 3, "b");
    submit_step(runtime, stuck, 4, "b");
    by_handle.cancel();
    EXPECT_EQ(by_handle.get().status(), RunStatus::cancelled);
    EXPECT_TRUE(runtime.cancel("step4"));
    EXPECT_TRUE(runtime.cancel("step2"));
    EXPECT_FALSE(runtime.cancel("step2"));
    EXPECT_EQ(by_id.get().status(), RunStatus::cancelled);
    EXPECT_THAT(thrown<CheckpointError>([&] { runtime.cancel("other"); }), HasSubstr("other"));
  }
  Runtime runtime(options());
  expect_all_ok(runtime.recover({plan}), 1);
  EXPECT_THAT(log_of(runtime, "b"), ElementsAre(3));
  EXPECT_EQ(runtime.saved_runs({.status = RunStatus::cancelled}).size(), 3U);
}

TEST_F(Recovering, GivesUpOnARunThatKillsTheProcessButNotOnItsNeighbour) {
  int deaths = 0;
  while (deaths < 10 && support::Child(recover_and_die, {folder.path()}).wait() != 0) ++deaths;
  EXPECT_EQ(deaths, 3);
  Runtime runtime(options());
  const SavedRun culprit = runtime.saved_run("step13").value_or(SavedRun());
  EXPECT_EQ(culprit.status, RunStatus::failed);
  EXPECT_THAT(culprit.error, HasSubstr("has died under it 3 times"));
  EXPECT_THAT(log_of(runtime, "good"), ElementsAre(7));
  EXPECT_TRUE(runtime.resume(plan, "step13").ok());
}

TEST_F(Recovering, NamesThePlansThatItLacksAndLeavesTheirRuns) {
  accept_three_and_shut_down();
  Runtime runtime(options());
  const RecoveryReport without = runtime.recover({adding_plan()});
  expect_all_ok(without, 0);
  EXPECT_THAT(without.missing_plans, ElementsAre(RecoveryReport::MissingPlan{"logging", plan.version()}));
  expect_all_ok(runtime.recover({plan}), 3);
}

TEST_F(Recovering, AsksForWhatWasNotSavedAndReportsEachEnd) {
  accept_three_and_shut_down();
  Latch ends(3);
  RuntimeOptions with_callbacks = options();
  with_callbacks.recovery.before_resume = [](const std::string& id, ResumeOptions& resume) {
    resume.caller_data = Int{id == "step1" ? 10 : 100};
  };
  with_callbacks.recovery.on_done = [&](const RunHandle& /*run*/) { ends.count_down(); };
  Runtime runtime(with_callbacks);
  runtime.recover({logging_plan(*this, [](NodeContext& node, Int n) { return n * node.caller_data<Int>(); })});
  EXPECT_TRUE(ends.wait());
  EXPECT_THAT(log_of(runtime), ElementsAre(300, 10, 200));
}

TEST_F(Recovering, IsOnlyForDurableRuns) {
  Runtime runtime(options());
  const RunHandle run = runtime.submit(doubling_plan(), {{"x", 1}});
  EXPECT_THAT(thrown([&] { run.wait_until_saved(); }), HasSubstr("durable"));
}

}  // namespace
}  // namespace cellflow
