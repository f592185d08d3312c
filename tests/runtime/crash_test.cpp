// Durable runs against a killed process and a failing database.
#include <fcntl.h>
#include <unistd.h>

#include <fstream>
#include <iostream>
#include <random>
#include <set>

#include "support/child.hpp"
#include "support/stores.hpp"

namespace cellflow {
namespace {

// Every node that has an effect first appends its idempotency key to a file.
Plan effects_plan(const Ledger& ledger, int effects) {
  Graph g("g");
  g.use_memory(ledger.manager);
  const auto effect = [effects](NodeContext& node, Int a, Int b) {
    const std::string line = node.idempotency_key() + '\n';
    if (effects >= 0 && write(effects, line.data(), line.size()) != std::ssize(line))
      throw std::runtime_error("cannot write");
    std::this_thread::sleep_for(effects >= 0 ? 500us : 0us);
    return ((a * 31) + b) % 1009;
  };
  auto sums = g.map("rows", g.constant(counting(20)), [&](const Ref<Int>& row) {
    return g.for_each("cells", g.constant(counting(6)), carry(row), [&](const Ref<Int>& cell, const Ref<Int>& sum) {
      return g.node("join", effect, g.node("left", effect, sum, cell), g.node("right", effect, cell, row));
    });
  });
  g.for_each("save", sums, [&](const Ref<Int>& sum) { g.update("log", g.node("stamp", effect, sum, sum)); });
  return g.compile();
}

// Arguments: the database, the file of effects, the request id, and the way to commit.
const support::Role run_effects("run_effects", [](const support::Arguments& arguments) {
  const Ledger ledger;
  const int effects = open(arguments.at(1).c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600);
  Runtime runtime({.threads = 2,
                   .trace = {.path = arguments.at(0)},
                   .checkpoints = {.commit = static_cast<Commit>(std::stoi(arguments.at(3)))}});
  const Plan plan = effects_plan(ledger, effects);
  std::cout << "started\n" << std::flush;
  return runtime.run(plan, {}, {.request_id = arguments.at(2), .session_id = arguments.at(2), .durable = true}).ok()
             ? 0
             : 1;
});

std::vector<std::string> lines_of(const std::string& path) {
  std::vector<std::string> lines;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  return lines;
}

class Crashes : public testing::TestWithParam<Commit>, protected Ledger {
 protected:
  // Runs the request in a child, which is killed after `life` if there is one. Returns whether the run has ended.
  bool attempt(const std::string& id, std::optional<std::chrono::microseconds> life) {
    support::Child child(run_effects,
                         {folder.path(), folder.path("effects"), id, std::to_string(static_cast<int>(GetParam()))});
    EXPECT_EQ(child.read_line(), "started");
    if (life) {
      std::this_thread::sleep_for(*life);
      child.kill();
    } else {
      EXPECT_EQ(child.wait(), 0);
    }
    for (const std::string& key : lines_of(folder.path("effects"))) {
      EXPECT_FALSE(committed.contains(key)) << key << " was committed, and ran again";
      repeats += seen.insert(key).second ? 0 : 1;
    }

    Runtime runtime({.trace = {.path = folder.path()}});
    const std::optional<SavedRun> saved = runtime.saved_run(id);
    if (!saved) return false;
    for (const Checkpoint& checkpoint : runtime.checkpoints(id))
      committed.insert(id + '/' + checkpoint.node + '/' + checkpoint.context.to_string());
    if (GetParam() == Commit::before_successors) expect_predecessors_committed();
    const bool ended = saved->status == RunStatus::ok;
    EXPECT_TRUE(ended || saved->status == RunStatus::crashed);
    EXPECT_EQ(runtime.session(id, manager).version(), ended ? 1U : 0U);
    EXPECT_EQ(runtime.session(id, manager).memory().get(log), ended ? clean : Ints());
    return ended;
  }

  void expect_predecessors_committed() const {
    for (std::string key : seen) {
      const std::size_t join = key.find(".join/");
      if (join == std::string::npos) continue;
      EXPECT_TRUE(committed.contains(key.replace(join, 5, ".left"))) << key;
    }
  }

  support::Folder folder;
  const Ints clean = Runtime().run(effects_plan(*this, -1)).memory().get(log);
  std::set<std::string> committed;
  std::set<std::string> seen;
  int repeats = 0;
};

INSTANTIATE_TEST_SUITE_P(Commits, Crashes, testing::Values(Commit::background, Commit::before_successors),
                         [](const auto& test) {
                           return test.param == Commit::background ? "background" : "before_successors";
                         });

TEST_P(Crashes, FiftyKillsLoseNothingAndRepeatNoCommittedNode) {
  std::mt19937 random(7);
  std::size_t job = 0;
  for (int kills = 0; kills < 50 && !HasFailure(); ++kills) {
    if (attempt("job" + std::to_string(job), std::chrono::microseconds(random() % 120'000))) ++job;
  }
  EXPECT_TRUE(attempt("job" + std::to_string(job), std::nullopt));
  EXPECT_GT(repeats, 0) << "some node should have been cut short, and run again";
  EXPECT_EQ(seen.size(), (job + 1) * ((20 * 6 * 3) + 20)) << "a node that runs again has the same key";
  EXPECT_THAT(support::Sql(folder.path()).rows("PRAGMA integrity_check"), ElementsAre("ok"));
}

TEST_P(Crashes, AFailedCommitFailsTheRunAndLeavesTheSession) {
  Runtime runtime({.trace = {.path = folder.path(), .lock_timeout = 20ms},
                   .checkpoints = {.commit = GetParam(), .survive_power_loss = true}});
  runtime.session("s", manager).update("add", 1);
  const support::Sql other(folder.path(), true);
  bool successor_ran = false;
  Graph g("g");
  g.use_memory(manager);
  g.update("add", g.node("successor", [&] {
                     return successor_ran = true, Int{1};
                   }).after(g.node("lock", [&] { other.rows("BEGIN IMMEDIATE"); })));
  EXPECT_THAT(error_of(runtime.run(g.compile(), {}, {.session_id = "s", .durable = true})),
              HasSubstr("database is locked"));
  EXPECT_FALSE(successor_ran && GetParam() == Commit::before_successors);
  EXPECT_THROW(runtime.session("s", manager).update("add", 1), TraceError);
  EXPECT_EQ(runtime.session("s", manager).memory().get(count), 1);
}

TEST(Durable, AnInputThatCannotBeSavedIsRefusedAndLeavesNothing) {
  Graph g("g");
  g.input<Value>("deep");
  Value deep;
  for (int i = 0; i < 600; ++i) deep = List{deep};
  Runtime runtime;
  const RunOptions options{.request_id = "an id that is too long to be stored inline", .durable = true};
  EXPECT_THAT(thrown([&] { static_cast<void>(runtime.run(g.compile(), {{"deep", deep}}, options)); }),
              HasSubstr("more than 500 deep"));
  EXPECT_TRUE(runtime.saved_runs().empty());
}

TEST(Durable, AMemoryThatCannotBeSavedFailsTheRunAndLeavesItsSessionSound) {
  MemorySchema schema;
  const auto field = schema.add<Value>("working.deep");
  MemoryManager manager(schema);
  manager.add_handler("nest", {"working"}, [=](const Memory& memory, int depth) {
    Value deep;
    for (int i = 0; i < depth; ++i) deep = List{deep};
    return memory.with(field, deep);
  });
  Graph g("g");
  g.use_memory(manager);
  g.update("nest", g.input<int>("depth"));
  Runtime runtime;
  EXPECT_THAT(error_of(runtime.run(g.compile(), {{"depth", 600}}, {.session_id = "s"})),
              HasSubstr("more than 500 deep"));
  EXPECT_TRUE(runtime.run(g.compile(), {{"depth", 1}}, {.session_id = "s"}).ok());
  EXPECT_EQ(runtime.session("s", manager).version(), 1U);
}

TEST(Damage, ATruncatedCheckpointIsReportedAndNotRunPast) {
  const support::Folder folder;
  Graph g("g");
  g.node("text", [] { return std::string(100, 'x'); });
  ASSERT_TRUE(
      Runtime({.trace = {.path = folder.path()}}).run(g.compile(), {}, {.request_id = "job", .durable = true}).ok());
  support::Sql(folder.path(), true).rows("UPDATE stored_checkpoints SET data = substr(data, 1, 50) WHERE kind = 4");
  Runtime runtime({.trace = {.path = folder.path()}});
  EXPECT_THAT(thrown<TraceError>([&] { static_cast<void>(runtime.resume(g.compile(), "job")); }), HasSubstr("damaged"));
}

}  // namespace
}  // namespace cellflow
