// A database of format version 2, which every release must open whole. Neither it nor what is expected here may change.
// It was written with the clock set to the start of 2024, and its last writer died with runs in flight.
#include "compatibility/format_2.hpp"

#include <filesystem>

#include "support/database.hpp"
#include "support/fixture.hpp"

namespace cellflow {
namespace {

class FormatTwo : public testing::Test, protected library::Library {
 protected:
  FormatTwo() { std::filesystem::copy_file(CELLFLOW_COMPATIBILITY "/format-2.db", folder.path()); }

  static RunStatus status_of(const Runtime& runtime, const std::string& request_id) {
    return runtime.saved_run(request_id).value_or(SavedRun()).status;
  }

  support::Folder folder;
};

TEST_F(FormatTwo, ItsRunsAndSpansRead) {
  const TraceReader trace(folder.path());
  const TracedRun returned = trace.runs({.request_id = "returned"}).back();
  EXPECT_EQ(returned.session_id, "ada");
  std::vector<std::string> kinds;
  for (const NodeStats& node : trace.stats(returned.id).nodes) kinds.push_back(node.kind);
  EXPECT_THAT(kinds, testing::IsSupersetOf({"filter", "flat_map", "in_order", "race", "plan", "recursion"}));

  // This batch was traced at the level `totals`.
  const std::vector<NodeStats> nodes = trace.stats(2).nodes;
  const auto cached = std::ranges::find(nodes, "labels.cached", &NodeStats::node);
  ASSERT_NE(cached, nodes.end());
  EXPECT_EQ(std::tuple(cached->spans, cached->cache_hits), std::tuple(2, 1));
}

TEST_F(FormatTwo, ItsSleepingRunWakesAndLetsTheQueuedOneGoOn) {
  Runtime runtime({.trace = {.path = folder.path()}});
  EXPECT_THAT(runtime.session("ada", manager).memory().get(fees), ElementsAre(103));
  EXPECT_EQ(status_of(runtime, "overdue"), RunStatus::paused);
  EXPECT_EQ(status_of(runtime, "behind"), RunStatus::queued);

  runtime.recover({reminders()});
  ASSERT_TRUE(eventually([&] { return status_of(runtime, "behind") == RunStatus::ok; }));
  EXPECT_THAT(runtime.session("ada", manager).memory().get(fees), ElementsAre(103, 111, 115));
  runtime.shutdown();
  const auto adding = testing::StartsWith("behind reminders.fee.");
  EXPECT_THAT(calls, ElementsAre("overdue reminders.remind", "behind reminders.quickest.near", adding, adding,
                                 "behind reminders.remind"));
}

TEST_F(FormatTwo, ItsLongSleepKeepsItsTime) {
  Runtime runtime({.trace = {.path = folder.path()}});
  runtime.recover({reminders()});
  const SavedRun run = runtime.saved_run("century").value_or(SavedRun());
  EXPECT_EQ(run.version, "spring");
  const std::chrono::year_month_day day = std::chrono::floor<std::chrono::days>(run.wakes_at.value_or(Time()));
  EXPECT_EQ(static_cast<int>(day.year()), 2123);
  EXPECT_TRUE(runtime.cancel("century"));
}

TEST_F(FormatTwo, ItsInterruptedRunsAreRecoveredAndRepeatNothing) {
  Runtime runtime({.trace = {.path = folder.path()}});
  const Plan plan = stocktaking(true);
  const RecoveryReport recovery = runtime.recover({plan});
  ASSERT_EQ(recovery.runs.size(), 8U);
  for (const RunHandle& run : recovery.runs) {
    const std::string& id = run.request_id();
    const Int counted = (std::stoll(id) * 100) + 20;
    EXPECT_EQ(run.get().pauses().at(0).question, counted);
    EXPECT_EQ(runtime.resume(plan, id, {.answers = {{"stocktaking.lent", "main", 1}}}).get<Int>("total"), counted + 1);
  }
  EXPECT_THAT(calls, ElementsAre());
}

}  // namespace
}  // namespace cellflow
