// How a Runtime treats its host: shutdown, idleness, signals, limits and counters.
#include <oneapi/tbb/global_control.h>
#include <sys/resource.h>

#include <csignal>
#include <fstream>

#include "runtime/threads/cpu_quota.hpp"
#include "support/database.hpp"
#include "support/waiting.hpp"

namespace cellflow {
namespace {

AT_THREADS(Shutdown, 1, 2, 8);

TEST_P(Shutdown, DestroyingARuntimeEndsEveryRunWithAStatus) {
  const support::Folder folder;
  Pendings pendings;
  Latch waiting(2);
  const auto wait = [&](NodeContext& context) {
    waiting.count_down();
    wait_for_stop(context.stop_token());
  };
  g.node("plain", wait);
  Graph blocking("blocking");
  blocking.node("wait", wait).blocking();
  auto doomed = std::make_unique<Runtime>(RuntimeOptions{
      .threads = GetParam(), .trace = {.path = folder.path()}, .limits = {.max_in_flight = 3, .max_queued = 9}});
  std::optional<RunStatus> callers;
  std::jthread caller([&, &owner = *doomed] { callers = owner.run(g.compile()).status(); });
  std::vector<RunHandle> runs{doomed->submit(blocking.compile())};
  ASSERT_TRUE(waiting.wait());
  std::atomic<int> callbacks = 0;
  for (int i = 0; i < 3; ++i) runs.push_back(doomed->submit(pending_plan(pendings), {{"x", i}}));
  for (const RunHandle& run : runs) run.on_done([&](const RunHandle& /*ended*/) { ++callbacks; });
  const Completion<Int> done = pendings.take_one();

  doomed.reset();
  EXPECT_EQ(callbacks, 4);
  caller.join();
  EXPECT_EQ(callers, RunStatus::cancelled);
  for (const RunHandle& run : runs) EXPECT_THAT(error_of(run.get()), HasSubstr("the Runtime is shutting down"));
  EXPECT_FALSE(done(1));
  runs[0].cancel();
  EXPECT_THAT(support::Sql(folder.path()).rows("SELECT status, count(*) FROM runs GROUP BY 1"),
              ElementsAre("cancelled|5"));
}

TEST_P(Shutdown, WithGraceItRefusesNewRunsAndLetsAcceptedOnesFinish) {
  Pendings pendings;
  const auto nested = [&](Int value) { return runtime.run(doubling_plan(), {{"x", value}}).get<Int>("y"); };
  g.output("y", g.node("nested", nested, pendings.node(g, "call", g.constant(Int{0}))));
  const RunHandle run = runtime.submit(g.compile());
  const Completion<Int> done = pendings.take_one();
  std::jthread closing([&] { runtime.shutdown(1h); });
  ASSERT_TRUE(eventually([&] {
    return thrown<ShuttingDown>([&] { (void)runtime.run(doubling_plan(), {{"x", 1}}); }) != "nothing was thrown";
  }));
  EXPECT_THROW(runtime.submit(doubling_plan(), {{"x", 1}}), ShuttingDown);
  EXPECT_TRUE(done(21));
  closing.join();
  EXPECT_EQ(run.get().get<Int>("y"), 42);
}

TEST_P(Shutdown, RacingCallsAreEitherRefusedOrEnded) {
  const Plan plan = doubling_plan();
  std::atomic<std::uint64_t> accepted = 0;
  on_threads(4, [&](int thread) {
    if (thread == 0) {
      EXPECT_TRUE(eventually([&] { return accepted > 200; }));
      return runtime.shutdown();
    }
    try {
      for (;; ++accepted) thread == 1 ? (void)runtime.run(plan, {{"x", 1}}) : runtime.submit(plan, {{"x", 1}}).wait();
    } catch (const ShuttingDown&) {  // NOLINT(bugprone-empty-catch): the way out
    }
  });
  EXPECT_EQ(runtime.stats().ok + runtime.stats().cancelled, accepted);
}

TEST_P(Shutdown, ANodeCannotAskForIt) {
  g.node("close", [&] { runtime.shutdown(); });
  EXPECT_THAT(error_of(run()), HasSubstr("cannot be shut down or destroyed by its own node"));
}

TEST(Guest, TwoRuntimesCoexistAndRunInsideEachOther) {
  Runtime outer({.threads = 2, .resources = {{"db", 1}}});
  auto inner = std::make_unique<Runtime>(RuntimeOptions{.threads = 3, .resources = {{"db", 1}}});
  Graph leaf("leaf");
  leaf.output("y", leaf.node("twice", twice, leaf.input<Int>("x")).uses("db"));
  Graph g("g");
  g.output("ys", g.map("each", g.constant(counting(3)), [&](Ref<Int> x) {
    return g
        .node(
            "nested", [&, plan = leaf.compile()](Int value) { return inner->run(plan, {{"x", value}}).get<Int>("y"); },
            x)
        .uses("db");
  }));
  EXPECT_THAT(outer.submit(g.compile()).get().get<Ints>("ys"), ElementsAre(0, 2, 4));
  inner.reset();
  EXPECT_TRUE(outer.submit(doubling_plan(), {{"x", 1}}).get().ok());
}

// How often the other threads of this process have left a CPU; or -1 if one is on it.
long wake_ups_of_workers() {
  long total = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    if (task.path().filename() == std::to_string(gettid())) continue;
    std::ifstream status(task.path() / "status");
    for (std::string line; std::getline(status, line);) {
      if (line.starts_with("State:") && line.find("running") != std::string::npos) return -1;
      if (line.find("ctxt_switches:") != std::string::npos) total += std::stol(line.substr(line.find(':') + 1));
    }
  }
  return total;
}

TEST(Guest, AnIdleRuntimeUsesNoCpu) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "ThreadSanitizer has a thread of its own, which keeps waking";
#endif
  const support::Folder folder;
  Runtime runtime({.threads = 4, .trace = {.path = folder.path()}});
  Graph g("g");
  g.map("each", g.constant(counting(50)), [&](Ref<Int> x) { g.node("twice", twice, x).blocking().timeout(1h); });
  ASSERT_TRUE(runtime.submit(g.compile(), {}, {.deadline = in(1h)}).get().ok());
  EXPECT_TRUE(eventually([] {
    const long before = wake_ups_of_workers();
    std::this_thread::sleep_for(300ms);
    return before >= 0 && wake_ups_of_workers() == before;
  }));
}

TEST(Guest, ItLeavesTheHostsLimitHandlersAndOutputAlone) {
  const auto handlers = [] {
    const std::string status = support::read_file("/proc/self/status");
    const auto mask = [&](const char* name) {
      return std::stoull(status.substr(status.find(name) + 7, 18), nullptr, 16) & 0x7FFFFFFFU;
    };
    return std::pair(mask("SigCgt:"), mask("SigIgn:"));
  };
  const auto before = handlers();
  const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, 3);
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  {
    Runtime narrow({.threads = 1});
    Runtime wide({.threads = 64});
    EXPECT_EQ(wide.threads(), 3);
    EXPECT_TRUE(narrow.submit(doubling_plan(), {{"x", 1}}).get().ok() &&
                wide.submit(doubling_plan(), {{"x", 1}}).get().ok());
    EXPECT_EQ(tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism), 3);
    EXPECT_EQ(handlers(), before);
  }
  EXPECT_EQ(testing::internal::GetCapturedStdout() + testing::internal::GetCapturedStderr(), "");
}

TEST(Guest, ItsThreadsBlockTheSignalsThatItsMakerDid) {
  sigset_t only_term;
  sigemptyset(&only_term);
  sigaddset(&only_term, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &only_term, nullptr);
  Runtime runtime({.threads = 1});
  pthread_sigmask(SIG_UNBLOCK, &only_term, nullptr);
  const auto blocks_only_term = [] {
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, nullptr, &mask);
    return sigismember(&mask, SIGTERM) == 1 && sigismember(&mask, SIGINT) == 0;
  };
  Graph g("g");
  g.output("both", g.node("both", std::logical_and<bool>(), g.node("plain", blocks_only_term),
                          g.node("blocking", blocks_only_term).blocking()));
  EXPECT_TRUE(runtime.submit(g.compile()).get().get<bool>("both"));
}

std::optional<std::size_t> quota_of(const std::vector<std::pair<std::string, std::string>>& files) {
  const support::Folder root;
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories(std::filesystem::path(root.path(name)).parent_path());
    std::ofstream(root.path(name)) << text;
  }
  return detail::cpu_quota(root.path(""));
}

TEST(Guest, TheQuotaIsTheLowestOfAnyControlGroupAboveTheProcess) {
  const std::string groups = "proc/self/cgroup";
  EXPECT_EQ(quota_of({}), std::nullopt);
  EXPECT_EQ(quota_of({{groups, "0::/\n"}, {"sys/fs/cgroup/cpu.max", "max 100000\n"}}), std::nullopt);
  EXPECT_EQ(quota_of({{groups, "0::/\n"}, {"sys/fs/cgroup/cpu.max", "5000 100000\n"}}), 1);
  EXPECT_EQ(quota_of({{groups, "0::/a/b/c\n"},
                      {"sys/fs/cgroup/a/cpu.max", "250000 100000\n"},
                      {"sys/fs/cgroup/a/b/c/cpu.max", "800000 100000\n"}}),
            3);
  EXPECT_EQ(quota_of({{groups, "5:cpuset:/\n4:cpu,cpuacct:/docker/abc\n"},
                      {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n"},
                      {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}),
            2);
  EXPECT_EQ(quota_of({{groups, "4:cpu:/\n"},
                      {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"},
                      {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}),
            std::nullopt);
}

TEST(Stats, CountRunsByStatusAndTheirLatency) {
  Runtime runtime;
  Graph g("g");
  g.node("check", [](Int x) { return x == 0 ? refuse(x) : (keep_busy(2ms), x); }, g.input<Int>("x"));
  const Plan plan = g.compile();
  for (const Int x : {0, 1, 1}) (void)runtime.run(plan, {{"x", x}});
  runtime.submit(plan, {{"x", 1}}, {.deadline = in(-1s)}).wait();
  const RuntimeStats stats = runtime.stats();
  EXPECT_EQ(std::tuple(stats.ok, stats.failed, stats.cancelled, stats.paused), std::tuple(2, 1, 1, 0));
  EXPECT_EQ(std::accumulate(stats.latency.counts.begin(), stats.latency.counts.end(), std::uint64_t{0}), 4);
  EXPECT_GE(stats.latency.total, 4ms);
  EXPECT_GE(stats.latency.quantile(0.75), 2ms);

  LatencyHistogram known;
  EXPECT_EQ(known.quantile(0.5), 0s);
  known.counts[3] = 99;
  known.counts[10] = 1;
  EXPECT_EQ(std::tuple(known.quantile(0), known.quantile(0.99), known.quantile(1)), std::tuple(8us, 8us, 1024us));
}

TEST(Stats, ShowTheTracesBacklogAndDrops) {
  const support::Folder folder;
  Runtime runtime({.trace = {.path = folder.path(), .when_full = WhenFull::drop, .queue_spans = 1024}});
  Graph g("g");
  g.map("each", g.constant(counting(20'000)), [&](Ref<Int> x) { g.node("twice", twice, x); });
  const support::Sql other(folder.path(), true);
  other.rows("BEGIN IMMEDIATE");
  ASSERT_TRUE(runtime.run(g.compile()).ok());
  EXPECT_GE(runtime.stats().trace_backlog, 1024);
  other.rows("COMMIT");
  runtime.flush();
  EXPECT_EQ(runtime.stats().trace_backlog, 0);
  EXPECT_GT(runtime.stats().dropped_spans, 0);
  EXPECT_EQ(static_cast<Int>(runtime.stats().dropped_spans) + other.number("SELECT count(*) FROM spans"), 20'001);
}

}  // namespace
}  // namespace cellflow
