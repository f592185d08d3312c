// The queue, the flush, and what happens to the file when things go wrong.
#include <sys/resource.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "support/child.hpp"
#include "support/database.hpp"
#include "support/fixture.hpp"

namespace cellflow {
namespace {

using support::Rows;
using support::Sql;

// A run of it has one span for each item, and one more.
Plan map_plan(const std::function<void(Int)>& each = [](Int /*item*/) {}) {
  Graph g("g");
  g.map("each", g.input<Ints>("xs"), [&](const Ref<Int>& x) { g.node("work", each, x); });
  return g.compile();
}

class Writer : public testing::TestWithParam<std::size_t> {
 protected:
  Int number(const std::string& sql) const { return Sql(folder.path()).number(sql); }

  support::Folder folder;
};

INSTANTIATE_TEST_SUITE_P(Threads, Writer, testing::Values(1, 2, 8), testing::PrintToStringParamName());

TEST_P(Writer, FlushCommitsEveryFinishedRunWhileOthersKeepProducing) {
  Runtime runtime({.threads = GetParam(), .trace = {.path = folder.path(), .queue_spans = 2048}});
  const Plan plan = map_plan([](Int item) { keep_busy(item % 50 == 0 ? 20us : 0us); });
  std::atomic<int> incomplete = 0;
  on_threads(4, [&](int thread) {
    const Sql sql(folder.path());
    for (int i = 0; i < 60; ++i) {
      const Int items = ((i * 97) + (thread * 311)) % 1500;
      const std::string id =
          std::to_string(runtime.run(plan, {{"xs", counting(static_cast<std::size_t>(items))}}).run_id().value_or(0));
      runtime.flush();
      if (sql.rows("SELECT status, (SELECT count(DISTINCT span_id) FROM spans WHERE run_id = runs.id) FROM runs WHERE "
                   "id = " +
                   id) != Rows{"ok|" + std::to_string(items + 1)}) {
        ++incomplete;
      }
    }
  });
  EXPECT_EQ(incomplete, 0);
}

// A thread formats each block that it fills with plain spans, and the writer formats the blocks that hold metadata.
TEST_P(Writer, SpansReadTheSameWhicheverThreadFormatsThem) {
  constexpr Int items = 60'000;
  Graph g("g");
  g.map("each", g.input<Ints>("xs"), [&](const Ref<Int>& x) {
    const auto note_some = [](NodeContext& node, Int item) {
      if (item % 5000 == 0) node.set_metadata("item", item);
    };
    g.node("second", note_some, g.node("first", plus_one, x));
  });
  Runtime runtime({.threads = GetParam(), .trace = {.path = folder.path()}});
  ASSERT_TRUE(runtime.run(g.compile(), {{"xs", counting(items)}}).ok());
  runtime.flush();

  EXPECT_THAT(
      Sql(folder.path())
          .rows("SELECT node, count(*), count(DISTINCT context), count(DISTINCT parent_span_id), count(metadata) "
                "FROM spans WHERE node != 'g.each' GROUP BY node ORDER BY node"),
      ElementsAre("g.each.first|60000|60000|1|0", "g.each.second|60000|60000|1|12"));
  EXPECT_EQ(number("SELECT count(DISTINCT span_id) FROM spans"), (2 * items) + 1);
  EXPECT_EQ(number("SELECT span_count FROM runs"), (2 * items) + 1);
}

TEST_P(Writer, ARunReadsAsEndedOnlyWithAllOfItsSpans) {
  Runtime runtime({.threads = GetParam(), .trace = {.path = folder.path(), .queue_spans = 512}});
  const Plan plan = map_plan([](Int /*item*/) { keep_busy(1us); });
  const std::jthread producer([&] {
    for (int i = 0; i < 200; ++i) EXPECT_TRUE(runtime.run(plan, {{"xs", counting(300)}}).ok());
  });
  const Sql sql(folder.path());
  EXPECT_TRUE(eventually([&] {
    EXPECT_EQ(sql.number("SELECT count(*) FROM runs WHERE status = 'ok' AND (SELECT count(*) FROM spans WHERE run_id = "
                         "runs.id) != 301"),
              0);
    return sql.number("SELECT count(*) FROM runs WHERE status = 'ok'") == 200;
  }));
}

TEST_P(Writer, WhenItStallsDroppingKeepsTheQueueBoundedAndCountsEveryLoss) {
  Runtime runtime(
      {.threads = GetParam(), .trace = {.path = folder.path(), .when_full = WhenFull::drop, .queue_spans = 4096}});
  const Sql other(folder.path(), true);
  other.rows("BEGIN IMMEDIATE");
  const Plan plan = map_plan();
  EXPECT_TRUE(runtime.run(plan, {{"xs", counting(300'000)}}).ok());
  for (int i = 0; i < 10'000; ++i) ASSERT_TRUE(runtime.run(plan, {{"xs", counting(1)}}).ok());
  other.rows("COMMIT");
  runtime.flush();

  // Nothing was written meanwhile, so what is stored is what memory held.
  const Int stored = number("SELECT count(*) FROM spans");
  EXPECT_GE(stored, 4096);
  EXPECT_LE(stored + number("SELECT count(*) FROM runs"), (2 * 4096) + (512 * (GetParam() + 2)));
  EXPECT_GT(number("SELECT dropped_spans FROM runs WHERE id = 1"), 0);
  EXPECT_EQ(stored + number("SELECT sum(dropped_spans) FROM runs") + number("SELECT spans FROM dropped_runs"),
            300'001 + 20'000);
  EXPECT_EQ(number("SELECT count(*) FROM runs WHERE status = 'ok'") + number("SELECT runs FROM dropped_runs"), 10'001);
}

TEST_P(Writer, ALockHeldForTwoSecondsHoldsProducersBackAndLosesNothing) {
  Runtime runtime({.threads = GetParam(), .trace = {.path = folder.path(), .queue_spans = 4096}});
  const Sql other(folder.path(), true);
  other.rows("BEGIN IMMEDIATE");
  std::atomic<std::size_t> produced = 0;
  std::thread producer(
      [&] { EXPECT_TRUE(runtime.run(map_plan([&](Int /*item*/) { ++produced; }), {{"xs", counting(100'000)}}).ok()); });
  std::this_thread::sleep_for(2s);
  EXPECT_LE(produced, 4096 + (513 * (GetParam() + 2)));
  other.rows("COMMIT");
  producer.join();
  runtime.flush();
  EXPECT_EQ(number("SELECT count(*) FROM spans"), 100'001);
  EXPECT_EQ(number("SELECT dropped_spans FROM runs"), 0);
}

TEST_P(Writer, ALockThatOutlastsTheTimeoutIsReportedAndBlocksNobody) {
  std::atomic<int> reports = 0;
  Runtime runtime({.threads = GetParam(),
                   .trace = {.path = folder.path(),
                             .queue_spans = 512,
                             .lock_timeout = 20ms,
                             .on_error = [&](const TraceError& /*error*/) { ++reports; }}});
  const Sql other(folder.path(), true);
  other.rows("BEGIN IMMEDIATE");
  EXPECT_TRUE(runtime.run(map_plan(), {{"xs", counting(50'000)}}).ok());
  EXPECT_THAT(thrown<TraceError>([&] { runtime.flush(); }), HasSubstr("database is locked"));
  EXPECT_THROW(static_cast<void>(runtime.run(map_plan(), {{"xs", Ints{}}})), TraceError);
  EXPECT_EQ(reports, 1);
}

TEST_P(Writer, AQuietRunIsFlushedWhileBusyOnesNeverPause) {
  Runtime runtime({.threads = GetParam(), .trace = {.path = folder.path()}});
  std::atomic<bool> flushed = false;
  Graph g("busy");
  g.while_loop("spin", carry(), [&] { return !flushed; }, [] {}, {.max_iterations = UINT64_MAX});
  const Plan busy = g.compile();
  on_threads(3, [&](int thread) {
    if (thread != 0) return static_cast<void>(runtime.run(busy));
    for (int i = 0; i < 5; ++i) {
      const Int id = runtime.run(map_plan(), {{"xs", counting(600)}}).run_id().value_or(0);
      runtime.flush();
      EXPECT_EQ(number("SELECT count(*) FROM spans WHERE run_id = " + std::to_string(id)), 601);
    }
    flushed = true;
  });
}

TEST_P(Writer, DoesNotKeepAPlansFunctionsAlive) {
  Runtime runtime({.threads = GetParam(), .trace = {.path = folder.path()}});
  const Sql other(folder.path(), true);
  other.rows("BEGIN IMMEDIATE");
  const auto captured = std::make_shared<int>();
  EXPECT_TRUE(runtime.run(map_plan([captured](Int /*item*/) {}), {{"xs", counting(10)}}).ok());
  EXPECT_EQ(captured.use_count(), 1);
  other.rows("COMMIT");
}

const support::Role hang_in_a_run("hang_in_a_run", [](const support::Arguments& arguments) {
  Runtime runtime({.threads = 1, .trace = {.path = arguments.at(0)}});
  const Plan plan = map_plan([](Int item) { std::this_thread::sleep_for(item == 3 ? 10min : 0min); });
  const bool ok = runtime.run(plan, {{"xs", counting(2)}}).ok();
  std::cout << "started\n" << std::flush;
  return ok && runtime.run(plan, {{"xs", counting(5)}}).ok() ? 0 : 1;
});

TEST(Database, ALiveRunCanBeReadFromAnotherProcessAndAKilledOneBecomesCrashed) {
  const support::Folder folder;
  support::Child child(hang_in_a_run, {folder.path()});
  ASSERT_EQ(child.read_line(), "started");
  const auto rows = [&](const char* sql) { return Sql(folder.path()).rows(sql); };
  // These spans are in a block that the hanging thread still holds.
  ASSERT_TRUE(
      eventually([&] { return rows("SELECT context FROM spans WHERE run_id = 2") == Rows{"[0]", "[1]", "[2]"}; }));
  EXPECT_THAT(thrown<TraceError>([&] { Runtime({.trace = {.path = folder.path()}}); }),
              HasSubstr("another Runtime or process is writing it"));

  child.kill();
  EXPECT_EQ(rows("PRAGMA integrity_check; SELECT status FROM runs"), (Rows{"ok", "ok", "running"}));
  Runtime next({.trace = {.path = folder.path()}});
  EXPECT_EQ(rows("SELECT status FROM runs; SELECT count(*) FROM spans"), (Rows{"ok", "crashed", "6"}));
  EXPECT_EQ(next.run(map_plan(), {{"xs", Ints{}}}).run_id(), 3);
}

const support::Role fill_the_disk("fill_the_disk", [](const support::Arguments& arguments) {
  const rlimit limit{1 << 20, 1 << 20};
  setrlimit(RLIMIT_FSIZE, &limit);
  Runtime runtime({.threads = 2, .trace = {.path = arguments.at(0)}});
  bool ok = runtime.run(map_plan(), {{"xs", counting(10)}}).ok();
  runtime.flush();
  ok = runtime.run(map_plan(), {{"xs", counting(300'000)}}).ok() && ok;
  std::cout << thrown<TraceError>([&] { runtime.flush(); }) << '\n';
  return ok ? 0 : 1;
});

TEST(Database, AFullDiskIsReportedToTheCallerAndKeepsWhatWasCommitted) {
  const support::Folder folder;
  support::Child child(fill_the_disk, {folder.path()});
  EXPECT_THAT(child.read_line().value_or(""),
              AllOf(HasSubstr("nothing more is being stored"), HasSubstr("runs.db"), HasSubstr("disk")));
  EXPECT_EQ(child.wait(), 0);
  EXPECT_EQ(Sql(folder.path())
                .rows("PRAGMA integrity_check; SELECT count(*) FROM spans WHERE run_id = 1; SELECT id FROM runs WHERE "
                      "status = 'ok'"),
            (Rows{"ok", "11", "1"}));
}

std::string refusal(const std::string& path) {
  return thrown<TraceError>([&] { Runtime({.trace = {.path = path}}); });
}

TEST(Database, HasOneWriterUnderAnyOfItsNames) {
  const support::Folder folder;
  std::filesystem::create_symlink(folder.path(), folder.path("link.db"));
  {
    const Runtime first({.trace = {.path = folder.path("link.db")}});
    EXPECT_THAT(refusal(folder.path()), HasSubstr("another Runtime"));
    EXPECT_THAT(refusal(folder.path("./link.db")), HasSubstr("another Runtime"));
  }
  EXPECT_THAT(folder.names(), ElementsAre("link.db", "runs.db"));
  EXPECT_EQ(refusal(folder.path()), "nothing was thrown");
}

TEST(Database, AForeignOrNewerFileIsRefusedAndLeftUntouched) {
  const support::Folder folder;
  std::ofstream(folder.path("byte")) << 'x';
  std::ofstream(folder.path("notes %3f?.txt")) << std::string(5000, 'x');
  Sql(folder.path("other.db"), true).rows("PRAGMA journal_mode = WAL; CREATE TABLE runs (id)");
  EXPECT_EQ(refusal(folder.path("newer.db")), "nothing was thrown");
  Sql(folder.path("newer.db"), true).rows("PRAGMA user_version = 3");

  const std::vector<std::string> names = folder.names();
  ASSERT_EQ(names.size(), 4U);
  for (const std::string& name : names) {
    const std::string before = support::read_file(folder.path(name));
    EXPECT_THAT(refusal(folder.path(name)), HasSubstr(name == "newer.db" ? "version 3" : "not a cellflow database"));
    EXPECT_EQ(support::read_file(folder.path(name)), before) << name;
  }
  EXPECT_EQ(folder.names(), names);
}

TEST(Database, BadOptionsAndPathsAreNamed) {
  const support::Folder folder;
  EXPECT_THAT(refusal(folder.path("missing/runs.db")), HasSubstr("missing/runs.db: cannot write there: No such file"));
  EXPECT_THAT(refusal(folder.path("")), HasSubstr("not a regular file"));
  EXPECT_THAT(thrown<TraceError>([] { Runtime({.trace = {.level = TraceLevel::spans}}); }),
              HasSubstr("needs a database"));
  EXPECT_THAT(thrown<TraceError>([&] { Runtime({.trace = {.path = folder.path(), .queue_spans = 0}}); }),
              HasSubstr("queue_spans"));
}

}  // namespace
}  // namespace cellflow
