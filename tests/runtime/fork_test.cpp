// A Runtime that fork() has copied into a child process.
#include <sys/wait.h>
#include <unistd.h>

#include "support/database.hpp"
#include "support/waiting.hpp"

namespace cellflow {
namespace {

class AfterFork : public testing::Test {
 protected:
  void SetUp() override {
#ifdef __SANITIZE_THREAD__
    GTEST_SKIP() << "ThreadSanitizer does not support threads in the child of a process that has some";
#endif
  }

  // Calls `check` in a child, and expects that no assertion fails there. A child that hangs is ended by its alarm.
  static void in_a_child(const std::function<void()>& check) {
    (void)std::fflush(nullptr);
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      check();
      (void)std::fflush(nullptr);
      _exit(HasFailure() ? 1 : 0);
    }
    int status = -1;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    EXPECT_EQ(status, 0);
  }

  static auto says_why() { return HasSubstr("the Runtime was made before fork()"); }

  const Plan plan = doubling_plan();
};

TEST_F(AfterFork, SubmitIsRefusedRunWorksAndTheDestructorReturns) {
  auto runtime = std::make_unique<Runtime>(RuntimeOptions{.threads = 2});
  ASSERT_TRUE(runtime->submit(plan, {{"x", 1}}).get().ok());
  Graph g("g");
  const auto heavy = [](Int x) { return (keep_busy(50us), x); };
  g.output("ys", g.map("each", g.constant(counting(50)), [&](Ref<Int> x) { return g.node("heavy", heavy, x); }));
  in_a_child([&] {
    EXPECT_THAT(thrown([&] { runtime->submit(plan, {{"x", 1}}); }), says_why());
    EXPECT_THAT(thrown([&] { runtime->shutdown(); }), says_why());
    EXPECT_EQ(runtime->run(g.compile()).get<Ints>("ys"), counting(50));
    runtime.reset();
  });
  EXPECT_TRUE(runtime->submit(plan, {{"x", 1}}).get().ok());
}

TEST_F(AfterFork, ARunOfTheParentCannotBeWaitedFor) {
  Pendings pendings;
  auto runtime = std::make_unique<Runtime>(RuntimeOptions{.threads = 2});
  const RunHandle run = runtime->submit(pending_plan(pendings), {{"x", 1}});
  const Completion<Int> done = pendings.take_one();
  in_a_child([&] {
    EXPECT_THAT(thrown([&] { run.wait(); }), says_why());
    run.cancel();
    runtime.reset();
  });
  done(7);
  EXPECT_EQ(run.get().get<Int>("y"), 7);
}

TEST_F(AfterFork, TheChildLeavesTheParentsDatabaseAlone) {
  const support::Folder folder;
  auto runtime = std::make_unique<Runtime>(RuntimeOptions{.trace = {.path = folder.path()}});
  const MemoryManager manager{MemorySchema()};
  Session session = runtime->session("chat", manager);
  const Result before = runtime->run(plan, {{"x", 1}});
  in_a_child([&] {
    EXPECT_THAT(thrown([&] { (void)runtime->run(plan, {{"x", 1}}); }), says_why());
    EXPECT_THAT(thrown([&] { runtime->flush(); }), HasSubstr("it was opened before fork()"));
    EXPECT_THAT(thrown([&] { (void)runtime->saved_runs(); }), says_why());
    EXPECT_THAT(thrown([&] { session.start(manager.initial()); }), says_why());
    EXPECT_THAT(thrown([&] { (void)before.state().spans(); }), HasSubstr("before fork()"));
    runtime.reset();
  });
  EXPECT_TRUE(runtime->run(plan, {{"x", 1}}).ok());
  runtime->flush();
  EXPECT_THAT(support::Sql(folder.path()).rows("SELECT status, count(*) FROM runs GROUP BY 1"), ElementsAre("ok|2"));
}

TEST_F(AfterFork, ARuntimeThatHadStartedNoThreadWorksAsUsualAndSoDoesANewOne) {
  auto unused = std::make_unique<Runtime>(RuntimeOptions{.threads = 2});
  in_a_child([&] {
    EXPECT_EQ(unused->submit(plan, {{"x", 2}}).get().get<Int>("y"), 4);
    unused.reset();
  });
  Runtime used({.threads = 2});
  ASSERT_TRUE(used.submit(plan, {{"x", 1}}).get().ok());
  in_a_child([&] { EXPECT_EQ(Runtime({.threads = 2}).submit(plan, {{"x", 3}}).get().get<Int>("y"), 6); });
}

}  // namespace
}  // namespace cellflow
