// Many durable runs that wait for the same commits, and so share rows of the database.
#include <atomic>

#include "support/stores.hpp"

namespace cellflow {
namespace {

class SharedCommits : public testing::Test {
 protected:
  static constexpr Int run_count = 16;

  RuntimeOptions options() const {
    return {.threads = 2,
            .trace = {.path = folder.path(), .level = TraceLevel::off},
            .checkpoints = {.commit = Commit::before_successors}};
  }

  // It adds 1 to its input at each step, and pauses at the end.
  Plan counting_plan(std::size_t steps) {
    Graph g("g");
    const auto step = [this](Int sum) {
      ++calls;
      return sum + 1;
    };
    const auto sum = g.for_each("each", g.constant(counting(steps)), carry(g.input<Int>("first")),
                                [&](const Ref<Int>& /*item*/, const Ref<Int>& n) { return g.node("step", step, n); });
    g.output("total", g.node("total", std::plus<Int>(), sum, g.pause<Int>("ask", sum)));
    return g.compile();
  }

  static std::vector<RunHandle> start_all(Runtime& runtime, const Plan& plan) {
    std::vector<RunHandle> runs;
    for (const Int n : counting(run_count))
      runs.push_back(runtime.submit(plan, {{"first", n * 10'000}}, {.request_id = std::to_string(n)}));
    return runs;
  }

  // Returns how many steps are saved.
  static Int check_steps(const Runtime& runtime, Int run) {
    Int steps = 0;
    for (const Checkpoint& checkpoint : runtime.checkpoints(std::to_string(run))) {
      if (checkpoint.node != "g.each.step") continue;
      ++steps;
      EXPECT_EQ(checkpoint.outputs.begin()->second.as<Int>(), (run * 10'000) + steps);
    }
    return steps;
  }

  std::int64_t shared_rows() const {
    return support::Sql(folder.path()).number("SELECT count(*) FROM stored_checkpoints WHERE kind = 20");
  }

  const support::Folder folder;
  std::atomic<Int> calls{0};
};

TEST_F(SharedCommits, AreReadWholeWhileTheRunsGoOn) {
  Runtime runtime(options());
  const std::vector<RunHandle> runs = start_all(runtime, counting_plan(1000));
  runtime.flush();
  ASSERT_TRUE(eventually([&] { return runtime.saved_runs({.status = RunStatus::queued}).empty(); }));
  for (Int before = 0; !runs[0].done() && !HasFailure();) {
    runs[0].wait_until_saved();
    const Int steps = check_steps(runtime, 0);
    EXPECT_GE(steps, std::exchange(before, steps));
  }
  for (const RunHandle& run : runs) run.wait();
  for (const Int run : counting(run_count)) EXPECT_EQ(check_steps(runtime, run), 1000);
}

TEST_F(SharedCommits, OutliveTheirWriterAndAreResumedForkedAndDiscarded) {
  const Plan plan = counting_plan(50);
  {
    Runtime runtime(options());
    for (const RunHandle& run : start_all(runtime, plan)) run.wait();
  }
  ASSERT_GT(shared_rows(), 0);
  Runtime runtime(options());
  EXPECT_EQ(check_steps(runtime, 3), 50);
  runtime.fork("3", 50, {.request_id = "copy"});
  runtime.discard("3");
  EXPECT_EQ(shared_rows(), 0);
  EXPECT_EQ(runtime.resume(plan, "copy").pauses().at(0).question.as<Int>(), 30'050);
  EXPECT_EQ(runtime.resume(plan, "4", {.answers = {{"g.ask", "main", 1}}}).get<Int>("total"), 40'051);
  EXPECT_EQ(calls, run_count * 50);
}

}  // namespace
}  // namespace cellflow
