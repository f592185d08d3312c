// The options that all calls share, on the `call` nodes of a host program. tests/command has the other kinds.
#include <cellflow/workflow.hpp>
#include <fstream>

#include "support/database.hpp"
#include "support/waiting.hpp"

namespace cellflow {
namespace {

class WorkflowCalls : public testing::Test {
 protected:
  Plan plan_of(const std::string& node) const {
    std::ofstream(folder.path("flow.yaml")) << "inputs: {n: int}\nrate_limits: {api: {requests: 1/h}}\n"
                                            << "nodes: {a: {call: f, with: {n: n}, " << node << "}}";
    return Workflow::load(folder.path("flow.yaml"), options).plan();
  }

  // The Runtime has one thread, so it has begun every earlier run by the time that this one has ended.
  void wait_until_all_have_begun() { ASSERT_TRUE(runtime.submit(doubling_plan(), {{"x", 1}}).get().ok()); }

  support::Folder folder;
  WorkflowOptions options;
  std::atomic<int> calls = 0;
  Runtime runtime{{.threads = 1}};
};

TEST_F(WorkflowCalls, RunsShareABatchWhoseItemsFailByThemselves) {
  options.functions.add("f", [&](const List& items) {
    ++calls;
    List answers;
    for (const Value& item : items) answers.push_back(item.at("n") == 2 ? Value(Map{{"$error", "two"}}) : item.at("n"));
    return answers;
  });
  const Plan plan = plan_of("batch: {size: 4, wait: 1h}");
  on_threads(4, [&](int n) {
    const Result result = runtime.submit(plan, {{"n", n}}).get();
    EXPECT_THAT(result.ok() ? std::to_string(result.get<Int>("a")) : error_of(result),
                testing::EndsWith(n == 2 ? "two" : std::to_string(n)));
  });
  EXPECT_EQ(calls, 1);
  EXPECT_THAT(thrown<WorkflowError>([&] { plan_of("cache: true"); }), HasSubstr("its node needs \"batch\""));
}

TEST_F(WorkflowCalls, AFunctionOfOneMapCannotServeABatch) {
  options.functions.add("f", [](const Map& with) { return with.at("n"); });
  EXPECT_THAT(thrown<WorkflowError>([&] { plan_of("batch: 4"); }), HasSubstr("it must take a List"));
}

TEST_F(WorkflowCalls, ARunThatWaitsForARateLimitCanBeCancelled) {
  options.functions.add("f", [&](const Map& /*with*/) { return ++calls; });
  const Plan plan = plan_of("rate_limit: api");
  EXPECT_EQ(runtime.run(plan, {{"n", 1}}).get<Int>("a"), 1);
  const RunHandle waiting = runtime.submit(plan, {{"n", 2}});
  wait_until_all_have_begun();
  waiting.cancel();
  EXPECT_EQ(waiting.get().status(), RunStatus::cancelled);
  EXPECT_EQ(calls, 1);
}

TEST_F(WorkflowCalls, AnEqualRequestTakesOverFromOneWhoseRunIsCancelled) {
  options.functions.add_blocking("f", [&](NodeContext& context, const Map& with) {
    if (++calls == 1) wait_for_stop(context.stop_token());
    return with.at("n");
  });
  const Plan plan = plan_of("cache: true");
  const RunHandle leader = runtime.submit(plan, {{"n", 7}});
  ASSERT_TRUE(eventually([&] { return calls == 1; }));
  const std::vector followers{runtime.submit(plan, {{"n", 7}}), runtime.submit(plan, {{"n", 7}}),
                              runtime.submit(plan, {{"n", 7}})};
  wait_until_all_have_begun();
  followers[0].cancel();
  leader.cancel();
  EXPECT_EQ(followers[1].get().get<Int>("a"), 7);
  EXPECT_EQ(followers[2].get().get<Int>("a"), 7);
  EXPECT_EQ(leader.get().status(), RunStatus::cancelled);
}

TEST_F(WorkflowCalls, ARetryDoesNotWaitForItsOwnAttemptThatHasTimedOut) {
  Latch released;
  options.functions.add_blocking("f", [&](const Map& with) {
    if (++calls == 1) released.wait(200s);
    return with.at("n");
  });
  const Result result = runtime.run(plan_of("cache: true, timeout: 200ms, retry: 50, backoff: 1ms"), {{"n", 7}});
  released.count_down();
  runtime.shutdown();
  EXPECT_EQ(result.get<Int>("a"), 7);
}

TEST_F(WorkflowCalls, RandomCancelsLeaveEveryOtherRunItsOwnAnswer) {
  options.functions.add("f", [](const List& items) {
    List answers;
    for (const Value& item : items) answers.push_back(item.at("n"));
    return answers;
  });
  const Plan plan = plan_of("cache: true, batch: {size: 3, wait: 0.1ms}");
  Runtime wide({.threads = 4});
  on_threads(8, [&](int thread) {
    for (int round = 0; round < 200; ++round) {
      const Int n = (round + thread) % 5;
      const RunHandle run = wide.submit(plan, {{"n", n}});
      if (thread % 2 == 0) {
        std::this_thread::sleep_for(round * 1us);
        run.cancel();
      }
      const Result result = run.get();
      if (thread % 2 == 0 && result.status() == RunStatus::cancelled) continue;
      ASSERT_TRUE(result.ok()) << error_of(result);
      EXPECT_EQ(result.get<Int>("a"), n);
    }
  });
}

}  // namespace
}  // namespace cellflow
