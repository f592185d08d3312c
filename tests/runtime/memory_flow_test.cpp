// Memory as dataflow inside a graph.
#include "support/stores.hpp"

namespace cellflow {
namespace {

class MemoryFlow : public AtEachThreadCount, protected Ledger {
 protected:
  MemoryFlow() { g.use_memory(manager); }

  Ref<Int> read_count(const std::string& name) {
    return g.node(name, [field = count](const Memory& memory) { return memory.get(field); }, g.memory());
  }
};

INSTANTIATE_TEST_SUITE_P(Threads, MemoryFlow, testing::Values(1, 2, 8), testing::PrintToStringParamName());

TEST_P(MemoryFlow, UpdatesApplyInDeclarationOrderWhileTheirNodesOverlap) {
  Latch second_done(GetParam() == 1 ? 0 : 1);
  g.output("before", read_count("before"));
  g.update("log", g.node("first", [&] { return Int{second_done.wait() ? 1 : -1}; }));
  g.update("log", g.node("second", [&] { return second_done.count_down(), Int{2}; }));
  g.update(g.node("add", [] { return Int{5}; }));
  g.output("after", read_count("after"));
  const Result result = run({}, {.memory = manager.initial({{"workflow.count", 10}})});
  EXPECT_EQ(result.memory().get(log), (Ints{1, 2}));
  EXPECT_EQ(result.get<Int>("before"), 10);
  EXPECT_EQ(result.get<Int>("after"), 15);
}

TEST_P(MemoryFlow, AFailedUpdateFailsTheLaterVersionsOnly) {
  g.update("add", g.constant(Int{3}));
  g.output("earlier", read_count("earlier"));
  g.update("add", g.constant(Int{-1}));
  g.update("log", g.constant(Int{1}));
  g.output("later", read_count("later"));
  const Result result = run();
  EXPECT_EQ(error_of(result),
            "g.update_add_2 at main: the rule never_decreases rejects workflow.count going from 3 to 2");
  EXPECT_EQ(result.get<Int>("earlier"), 3);
  EXPECT_THROW(result.get<Int>("later"), Failure);
  EXPECT_THROW(result.memory(), Failure);
}

TEST_P(MemoryFlow, NestedLoopsAndBranchesCarryIt) {
  auto seen = g.for_each("rows", g.constant(Ints{1, 2, 3}), [&](const Ref<Int>& row) {
    g.branch("odd", when(g.node(
                             "is_odd", [](Int v) { return v % 2 == 1; }, row),
                         [&] {
                           g.for_each("cells", g.constant(Ints{10, 20}), [&](const Ref<Int>& cell) {
                             g.subgraph("group", [&] { g.update("add", cell); });
                           });
                         }));
    return read_count("so_far");
  });
  const auto below = [&](const Ref<Int>& /*turns*/) {
    return g.node("below", [](Int v) { return v < 63; }, read_count("now"));
  };
  g.output("turns", g.while_loop("top_up", carry(Int{0}), below, [&](const Ref<Int>& turns) {
    g.update("add", g.constant(Int{1}));
    return g.node("count", plus_one, turns);
  }));
  g.output("seen", seen);
  const Result result = run({}, {.keep_frames = GetParam() == 2});
  EXPECT_EQ(result.get<Ints>("seen"), (Ints{30, 30, 60}));
  EXPECT_EQ(result.get<Int>("turns"), 3);
  EXPECT_EQ(result.memory().get(count), 63);
}

TEST_P(MemoryFlow, AMapReadsItAndItsResultsApplyAfterwardsInIndexOrder) {
  g.update("add", g.constant(Int{100}));
  auto results = g.map_collect("each", g.constant(counting(50)), [&](const Ref<Int>& x) {
    return g.node(
        "work", [](Int v, Int base) { return keep_busy(10us * (50 - v)), v == 0 ? refuse(v) : base + v; }, x,
        read_count("base"));
  });
  g.update_each("log", results);
  g.update_each("add", g.constant(Ints{1, 2}));
  const Result result = run();
  EXPECT_EQ(result.memory().get(log), counting(49, 101));
  EXPECT_EQ(result.memory().get(count), 103);
}

TEST_P(MemoryFlow, MisplacedAndMistypedUpdatesAreRefused) {
  const auto refusal = [&](const std::function<void()>& build) { return thrown<GraphError>(build); };
  auto one = g.constant(Int{1});
  EXPECT_THAT(refusal([&] { g.update("ad", one); }), HasSubstr(R"(did you mean "add"?)"));
  EXPECT_THAT(refusal([&] { g.update("note", one); }), HasSubstr("its handler takes std::string, not long"));
  EXPECT_THAT(refusal([&] { g.update(one); }), HasSubstr("must name a skill"));
  EXPECT_THAT(refusal([&] { g.map("each", g.constant(Ints{}), [&](const Ref<Int>& x) { g.update("add", x); }); }),
              HasSubstr("call update_each()"));
  EXPECT_THAT(refusal([&] { g.branch("pick", when([&] { return g.update("add", one), g.constant(true); }, [] {})); }),
              HasSubstr("in a condition of g.pick"));
  EXPECT_THAT(refusal([] { Graph("plain").memory(); }), HasSubstr("call use_memory() first"));
}

TEST(RuleFirings, AreInTheTraceWhetherRepairedOrRejected) {
  Ledger ledger;
  const auto short_note = [&](const Memory& /*before*/, const Memory& after) {
    return after.get(ledger.note).size() < 5;
  };
  ledger.manager.add_rule(rules::custom("short", ledger.note, short_note), OnViolation::repair);
  Graph g("g");
  g.use_memory(ledger.manager);
  g.update("note", g.constant("far too long"));
  g.update("add", g.constant(Int{-1}));
  const support::Folder folder;
  EXPECT_FALSE(Runtime({.trace = {.path = folder.path()}}).run(g.compile()).ok());
  EXPECT_THAT(support::Sql(folder.path())
                  .rows("SELECT node, r.value ->> 'rule', r.value ->> 'action', r.value ->> 'attempted'"
                        " FROM spans, json_each(metadata, '$.firings') r ORDER BY node"),
              ElementsAre("g.update_add|never_decreases|rejected|-1", "g.update_note|short|repaired|far too long"));
}

}  // namespace
}  // namespace cellflow
