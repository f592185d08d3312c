// Nodes that use oneTBB or the Runtime themselves, and threads that come and go around a run.
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <atomic>

#include "support/child.hpp"
#include "support/waiting.hpp"

namespace cellflow {
namespace {

AT_THREADS(Nesting, 1, 2, 6);

// In oneTBB 2022.0 to 2022.2, a task of a task_group points into the data of the thread that made it. The one worker
// is kept busy here, so that what these threads leave behind outlives them.
TEST_P(Nesting, AThreadMayEndRightAfterItSubmitsOrCompletes) {
  Pendings pendings;
  const Plan plan = pending_plan(pendings);
  Latch release;
  g.node("hold", [&] { release.wait(); });
  for (const Int round : counting(20)) {
    std::optional<RunHandle> run;
    std::jthread([&] { run = runtime.submit(plan, {{"x", round}}); }).join();
    const Completion<Int> done = pendings.take_one();
    if (round == 19) (void)runtime.submit(g.compile());
    std::jthread([&] { done(round * 2); }).join();
    if (round == 19) release.count_down();
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): it is set before anything runs
    EXPECT_EQ(run->get().get<Int>("y"), round * 2);
  }
  runtime.shutdown(1h);
}

TEST_P(Nesting, ANodeThatWaitsInsideOneTbbIsNeverReenteredOnItsThread) {
  std::atomic<int> reentered = 0;
  const auto use_scratch = [&](Int item) {
    static thread_local bool is_inside = false;
    if (is_inside) ++reentered;
    const bool was_inside = std::exchange(is_inside, true);
    tbb::parallel_for(0, 8, [](int part) { std::this_thread::sleep_for(part * 20us); });
    is_inside = was_inside;
    return item;
  };
  g.output("ys",
           g.map("each", g.constant(counting(12)), [&](Ref<Int> x) { return g.node("scratch", use_scratch, x); }));
  const Plan plan = g.compile();
  on_threads(3, [&](int caller) {
    for (int i = 0; i < 12; ++i) {
      const Result result = (i + caller) % 2 == 0 ? runtime.run(plan) : runtime.submit(plan).get();
      EXPECT_EQ(result.get<Ints>("ys"), counting(12));
    }
  });
  EXPECT_EQ(reentered, 0);
}

TEST(NestedOneTbb, ThePartsOfANodesParallelLoopMayWaitForSubmittedRuns) {
  Runtime runtime({.threads = 2});
  Graph g("g");
  Graph inner("inner");
  inner.output("y", inner.node("add", plus_one, inner.input<Int>("x")));
  const Plan inner_plan = inner.compile();
  std::atomic<Int> total = 0;
  std::thread::id node_thread;
  const auto add_answers = [&](Int x) {
    // The node's own thread is quick, so that it is waiting inside oneTBB while the others still submit.
    if (std::this_thread::get_id() != node_thread) std::this_thread::sleep_for(30ms);
    std::this_thread::sleep_for(1ms);
    total += runtime.submit(inner_plan, {{"x", x}}).get().get<Int>("y");
  };
  g.node("loop", [&] {
    node_thread = std::this_thread::get_id();
    tbb::parallel_for(Int{0}, Int{8}, add_answers);
  });
  for (const Int round : counting(5, 1)) {
    std::this_thread::sleep_for(5ms);  // lets the Runtime's own thread fall idle, so that it takes the run
    ASSERT_TRUE(runtime.submit(g.compile()).wait_for(30s));
    EXPECT_EQ(total, 36 * round);
  }
}

TEST(NestedOneTbb, ATaskThatANodeLeavesBehindRunsEvenWithOneThread) {
  Runtime runtime({.threads = 1});
  tbb::task_group group;
  Graph g("g");
  g.output("y", g.async_node<Int>("later", [&](const Completion<Int>& done) { group.run([done] { done(7); }); }));
  const RunHandle run = runtime.submit(g.compile());
  ASSERT_TRUE(run.wait_for(30s));
  EXPECT_EQ(run.get().get<Int>("y"), 7);
  group.wait();
}

TEST(NestedOneTbb, AnArenaOfTheNodesOwnConfinesItsLoop) {
  Runtime runtime({.threads = 1});
  tbb::task_arena narrow(1);
  Crowd crowd;
  Graph g("g");
  g.node("loop", [&] { narrow.execute([&] { tbb::parallel_for(0, 200, [&](int i) { crowd.visit(i); }); }); });
  EXPECT_TRUE(runtime.run(g.compile()).ok());
  EXPECT_TRUE(runtime.submit(g.compile()).get().ok());
  EXPECT_EQ(crowd.most(), 1);
}

// "n" counts down to 0 through nested runs, and "depth" says how many there were.
class Recursion {
 public:
  explicit Recursion(Runtime& runtime) {
    const auto descend = [this, &runtime](Int n) -> Int {
      return n == 0 ? 0 : runtime.run(*plan_, {{"n", n - 1}}).get<Int>("depth") + 1;
    };
    Graph g("recursion");
    g.output("depth", g.node("descend", descend, g.input<Int>("n")));
    plan_ = g.compile();
  }

  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): it is set before anything runs
  const Plan& plan() const { return *plan_; }

 private:
  std::optional<Plan> plan_;
};

TEST_P(Nesting, RunsThatNestTooDeeplyFailAndTheRuntimeGoesOn) {
  const Recursion recursion(runtime);
#ifndef __SANITIZE_THREAD__  // ThreadSanitizer needs tens of gigabytes to record the call stacks on the way down
  const Inputs endless{{"n", 10'000}};
  EXPECT_THAT(error_of(runtime.run(recursion.plan(), endless)), HasSubstr("does its recursion end?"));
  EXPECT_THAT(error_of(runtime.submit(recursion.plan(), endless).get()), HasSubstr("does its recursion end?"));
#endif
  EXPECT_EQ(runtime.run(recursion.plan(), {{"n", 200}}).get<Int>("depth"), 200);
  EXPECT_EQ(runtime.submit(recursion.plan(), {{"n", 200}}).get().get<Int>("depth"), 200);
}

// Calls `work` on a new thread with a stack of that size.
void on_a_stack_of(std::size_t bytes, std::function<void()> work) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, bytes);
  const auto call = [](void* function) -> void* {
    (*static_cast<std::function<void()>*>(function))();
    return nullptr;
  };
  pthread_t thread{};
  ASSERT_EQ(pthread_create(&thread, &attributes, call, &work), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

TEST(NestedRuns, GoAsDeepAsTheManualSaysOrAsTheStackAllows) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "ThreadSanitizer cannot record a call stack this deep";
#endif
  Runtime runtime({.threads = 2});
  const Recursion recursion(runtime);
  const auto descend = [&](Int depth) { return runtime.run(recursion.plan(), {{"n", depth}}); };
  on_a_stack_of(std::size_t{256} << 20U, [&] {
    EXPECT_EQ(descend(5000).get<Int>("depth"), 5000);
    EXPECT_THAT(error_of(descend(5001)), HasSubstr("it would be nested in 5001 runs, and the limit is 5000"));
  });
  on_a_stack_of(std::size_t{1} << 20U,
                [&] { EXPECT_THAT(error_of(descend(5000)), HasSubstr("this thread's stack is nearly full")); });
}

}  // namespace
}  // namespace cellflow
