// What the views say.
#include "support/database.hpp"
#include "support/fixture.hpp"

namespace cellflow {
namespace {

struct Unlucky {};

}  // namespace

template <>
struct Codec<Unlucky> {
  static Value encode(const Unlucky& /*value*/) { throw std::runtime_error("no encoding today"); }
};

namespace {

using support::Rows;
using support::Sql;

class Views : public testing::TestWithParam<std::size_t> {
 protected:
  Result run(TraceLevel level, const Inputs& inputs = {}, const RunOptions& options = {}) {
    return Runtime({.threads = GetParam(), .trace = {.path = folder.path(), .level = level}})
        .run(g.compile(), inputs, options);
  }

  Rows rows(const std::string& sql) const { return Sql(folder.path()).rows(sql); }

  void add_totals() {
    auto factor = g.input<Int>("factor", 10);
    g.map("each", g.input<Ints>("xs"), [&](const Ref<Int>& x) {
      return g.node("shift", plus_one,
                    g.node("scale", [](Int v, Int k) { return v < 0 ? refuse(v) : v * k; }, x, factor));
    });
  }

  support::Folder folder;
  Graph g{"totals"};
};

INSTANTIATE_TEST_SUITE_P(Threads, Views, testing::Values(1, 2, 8), testing::PrintToStringParamName());

TEST_P(Views, HaveTheirColumnsInOrder) {
  ASSERT_TRUE(run(TraceLevel::spans).ok());
  const auto columns = [&](const std::string& view) {
    return rows("SELECT group_concat(name, ' ') FROM pragma_table_info('" + view + "')").at(0);
  };
  EXPECT_THAT(columns("runs"),
              testing::StartsWith(
                  "id workflow request_id session_id user_id status error tags start_ns duration_ns dropped_spans"));
  EXPECT_THAT(columns("spans"),
              testing::StartsWith(
                  "run_id span_id parent_span_id node parent context attempt thread start_ns duration_ns status error "
                  "inputs outputs model prompt_tokens completion_tokens cost metadata"));
  EXPECT_EQ(rows("PRAGMA user_version; PRAGMA journal_mode"), (Rows{"2", "wal"}));
}

TEST_P(Views, HoldARunAndOneSpanForEachNodeAndContext) {
  add_totals();
  const Result result = run(TraceLevel::spans, {{"xs", Ints{1, 2}}},
                            {.request_id = "r", .session_id = "s", .user_id = "u", .tags = {"a\"b"}});
  EXPECT_EQ(result.run_id(), 1);
  EXPECT_THAT(
      rows("SELECT id, workflow, request_id, session_id, user_id, status, error, tags, dropped_spans FROM runs"),
      ElementsAre(R"(1|totals|r|s|u|ok|NULL|["a\"b"]|0)"));
  EXPECT_THAT(rows("SELECT s.node, s.parent, p.node, s.context, s.attempt, s.status, s.error, s.inputs FROM spans s"
                   " LEFT JOIN spans p ON p.span_id = s.parent_span_id ORDER BY s.node, s.context"),
              ElementsAre("totals.each|totals|NULL|main|1|ok|NULL|NULL",
                          "totals.each.scale|totals.each|totals.each|[0]|1|ok|NULL|NULL",
                          "totals.each.scale|totals.each|totals.each|[1]|1|ok|NULL|NULL",
                          "totals.each.shift|totals.each|totals.each|[0]|1|ok|NULL|NULL",
                          "totals.each.shift|totals.each|totals.each|[1]|1|ok|NULL|NULL"));
  EXPECT_THAT(rows("SELECT count(*) FROM spans s, runs r WHERE s.start_ns >= r.start_ns AND s.start_ns + s.duration_ns "
                   "<= r.start_ns + r.duration_ns"
                   " AND abs(r.start_ns / 1000000000 - unixepoch()) < 600"),
              ElementsAre("5"));
  ASSERT_EQ(result.state().spans().size(), 5U) << "read back from the file, after its Runtime is gone";
  EXPECT_EQ(result.state().spans()[0].node, "totals.each");
}

TEST_P(Views, ShowAFailureOnItsNodeItsLoopAndItsRun) {
  add_totals();
  EXPECT_FALSE(run(TraceLevel::values, {{"xs", Ints{-1}}}).ok());
  EXPECT_THAT(rows("SELECT status, error FROM runs"), ElementsAre("failed|totals.each.scale at [0]: refused -1"));
  EXPECT_THAT(rows("SELECT node, status, error, inputs, outputs FROM spans ORDER BY node"),
              ElementsAre(R"(totals.each|failed|totals.each.scale at [0]: refused -1|{"factor":10,"xs":[-1]}|NULL)",
                          R"(totals.each.scale|failed|refused -1|{"factor":10,"each.item":-1}|NULL)"));
}

TEST_P(Views, ShowACancelledRun) {
  std::stop_source source;
  g.subgraph("group", [&] { g.node("never", [] {}).after(g.node("stop", [&] { source.request_stop(); })); });
  EXPECT_FALSE(run(TraceLevel::spans, {}, {.stop_token = source.get_token()}).ok());
  EXPECT_THAT(rows("SELECT status FROM runs; SELECT node, status FROM spans ORDER BY node"),
              ElementsAre("cancelled", "totals.group|cancelled", "totals.group.stop|ok"));
}

TEST_P(Views, HoldValuesAsValidJsonCutAtTheLimit) {
  g.node(
      "small", [](const std::string& text) { return std::tuple{text, 0.5}; }, g.constant(std::string("a\0\xFF\"", 4)));
  g.node("large", [] { return counting(100'000); });
  g.node("unlucky", [] { return Unlucky(); });
  g.node("opaque", [] { return std::make_unique<int>(); });
  ASSERT_TRUE(run(TraceLevel::values).ok());
  EXPECT_THAT(rows("SELECT outputs FROM spans WHERE node != 'totals.large' ORDER BY node"),
              ElementsAre(R"({"value":"<std::unique_ptr<int>>"})", R"({"value0":"a\u0000�\"","value1":0.5})",
                          R"({"value":{"$error":"no encoding today"}})"));
  EXPECT_THAT(
      rows(
          R"(SELECT length(cut), substr(cut, 1, 6) FROM (SELECT outputs ->> '$.value."$cut"' AS cut FROM spans WHERE node = 'totals.large'))"),
      ElementsAre("1024|[0,1,2"));
}

TEST_P(Views, HoldModelUsageMetadataTagsAndTheirTotals) {
  g.map("each", g.constant(counting(1000)), [&](const Ref<Int>& x) {
    g.node(
        "ask",
        [](NodeContext& node, Int v) {
          node.report_usage({.model = "small", .prompt_tokens = 10, .cost = 0.25});
          node.report_usage({.prompt_tokens = v, .completion_tokens = 2});
          node.set_metadata("item", v);
          node.add_tag("asked");
        },
        x);
  });
  ASSERT_TRUE(run(TraceLevel::spans).ok());
  EXPECT_THAT(rows("SELECT model, prompt_tokens, completion_tokens, cost, metadata FROM spans WHERE context = '[7]'; "
                   "SELECT tags FROM runs"),
              ElementsAre(R"(small|17|2|0.25|{"item":7})", R"(["asked"])"));
  EXPECT_EQ(rows("SELECT node, spans, failures, total_ns, max_ns, prompt_tokens, completion_tokens, cost FROM "
                 "node_totals ORDER BY node"),
            rows("SELECT node, count(*), sum(status = 'failed'), sum(duration_ns), max(duration_ns), "
                 "coalesce(sum(prompt_tokens), 0),"
                 " coalesce(sum(completion_tokens), 0), total(cost) FROM spans GROUP BY node ORDER BY node"));
}

TEST_P(Views, CutALongErrorAndTooManyTags) {
  g.node("noisy", [](NodeContext& node) {
    for (int i = 0; i < 5000; ++i) node.add_tag(std::to_string(i));
    throw std::runtime_error(std::string(100'000, 'x'));
  });
  ASSERT_FALSE(run(TraceLevel::spans).ok());
  EXPECT_THAT(rows("SELECT length(error) FROM spans; SELECT length(error), json_array_length(tags), tags ->> '$[#-1]' "
                   "FROM runs"),
              ElementsAre("16387", "16387|1001|$more"));
}

TEST_P(Views, HoldContextsOfAnyDepth) {
  const std::function<void(Int)> nest = [&](Int depth) {
    if (depth == 8) return static_cast<void>(g.node("leaf", [] {}));
    g.for_each("loop", g.constant(counting(depth == 7 ? 2 : 1)), [&](const Ref<Int>& /*item*/) { nest(depth + 1); });
  };
  nest(0);
  ASSERT_TRUE(run(TraceLevel::spans).ok());
  EXPECT_THAT(rows("SELECT max(context) FROM spans WHERE node LIKE '%leaf'"),
              ElementsAre("[0].[0].[0].[0].[0].[0].[0].[1]"));
}

TEST_P(Views, KeepEachPlanOnceAndFindARunWithoutAScan) {
  add_totals();
  for (int i = 1; i <= 3; ++i)
    EXPECT_EQ(run(i == 2 ? TraceLevel::off : TraceLevel::spans, {{"xs", Ints{1}}}).run_id(), i);
  EXPECT_THAT(rows("SELECT run_id, count(*) FROM spans GROUP BY run_id"), ElementsAre("1|3", "3|3"));
  EXPECT_THAT(rows("SELECT plan_id, node, kind FROM plan_nodes; SELECT * FROM plan_edges"),
              ElementsAre("1|totals.each|map", "1|totals.each.scale|function", "1|totals.each.shift|function",
                          "1|totals.each.scale|totals.each.shift"));
  EXPECT_THAT(rows("EXPLAIN QUERY PLAN SELECT * FROM spans WHERE run_id = 3").at(0),
              HasSubstr("USING INDEX stored_spans_by_run"));
}

TEST(Tracer, StoresAStandaloneStateAsARun) {
  const support::Folder folder;
  Tracer tracer({.path = folder.path(), .level = TraceLevel::values});
  {
    State state = tracer.start(Schema("chat"), {.user_id = "u"});
    state.record({.node = "chat.ask",
                  .context = "[1]",
                  .start_ns = 1000,
                  .duration_ns = 5,
                  .usage = {.model = "small"},
                  .outputs = {{"text", "hi"}}});
    state.record({.node = "chat.check", .error = std::string("bad\0byte", 8)});
    state.add_tag("late");
    ASSERT_EQ(state.spans().size(), 2U);
    EXPECT_EQ(state.spans()[0].usage.model, "small");
    EXPECT_THAT(Sql(folder.path()).rows("SELECT status FROM runs"), ElementsAre("running"));
  }
  tracer.flush();
  EXPECT_THAT(Sql(folder.path())
                  .rows("SELECT workflow, user_id, status, tags FROM runs;"
                        "SELECT node, parent, context, start_ns, duration_ns, outputs FROM spans WHERE status = 'ok';"
                        "SELECT error FROM spans WHERE status = 'failed'"),
              ElementsAre(R"(chat|u|failed|["late"])", R"(chat.ask|chat|[1]|1000|5|{"text":"hi"})", "bad�byte"));
}

}  // namespace
}  // namespace cellflow
