// Each figure of TraceReader, beside plain SQL over the views.
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>

#include "support/database.hpp"
#include "support/fixture.hpp"

namespace cellflow {
namespace {

using testing::IsEmpty;

std::vector<std::string> outline(const SpanTree& tree) {
  std::vector<std::string> lines;
  for (const SpanTree& child : tree.children) {
    lines.push_back(child.span.node + ' ' + child.span.context.to_string());
    for (std::string& line : outline(child)) lines.push_back(std::move(line));
  }
  return lines;
}

class Reading : public testing::Test {
 protected:
  explicit Reading(std::size_t threads = 2)
      : runtime({.threads = threads, .trace = {.path = folder.path(), .level = TraceLevel::values}}) {}

  std::int64_t run(const RunOptions& options = {}) {
    const Result result = runtime.run(g.compile(), {}, options);
    runtime.flush();
    return result.run_id().value_or(0);
  }

  TraceReader reader() const { return TraceReader(folder.path()); }
  support::Sql sql() const { return support::Sql(folder.path()); }

  support::Folder folder;
  Graph g{"g"};
  Runtime runtime;
};

// The smaller run has no stored histograms. With one thread nothing forks, so the spans alone give every figure.
class Figures : public Reading, public testing::WithParamInterface<std::size_t> {
 protected:
  Figures() : Reading(1) {}

  void SetUp() override {
    const auto ask = [](NodeContext& context, Int x) {
      context.report_usage({"small", x, 2, 0.25});
      return x % 7 == 0 && context.attempt() == 1 ? refuse(x) : x;
    };
    const auto spin = [](Int x) {
      keep_busy(std::chrono::microseconds(x % 50 == 0 ? 300 : x % 9));
      return x % 11 == 0 ? refuse(x) : x;
    };
    const auto items = g.node("list", [size = GetParam()] { return counting(size); });
    const auto each = g.map_collect("each", items, [&](Ref<Int> x) {
      g.node("aside", plus_one, x);
      return g.node("spin", spin, g.node("ask", ask, x).retry({.backoff = 0s}));
    });
    g.node("wait", [] { return 1; }).blocking().after(each);
    g.node("unrelated", [] { return 1; });
    stats = reader().stats(run());
  }

  RunStats stats;
};

INSTANTIATE_TEST_SUITE_P(Items, Figures, testing::Values(60, 3000), testing::PrintToStringParamName());

TEST_P(Figures, OfEachNodeEqualSql) {
  EXPECT_EQ(std::ssize(stats.nodes), sql().number("SELECT count(DISTINCT node) FROM spans"));
  for (const NodeStats& node : stats.nodes) {
    SCOPED_TRACE(node.node);
    const std::string own = " FROM spans WHERE node = '" + node.node + "'";
    std::ostringstream figures;
    figures << node.spans << '|' << node.failures << '|' << node.retries << '|' << node.total_ns << '|' << node.max_ns
            << '|' << node.self_ns << '|' << node.prompt_tokens << '|' << node.completion_tokens << '|'
            << node.cost * 4;
    EXPECT_THAT(
        sql().rows("SELECT count(*), sum(status = 'failed'), sum(attempt > 1), sum(duration_ns), max(duration_ns),"
                   " max(0, sum(duration_ns) - (SELECT coalesce(sum(duration_ns), 0) FROM spans WHERE parent = '" +
                   node.node +
                   "')), coalesce(sum(prompt_tokens), 0), coalesce(sum(completion_tokens), 0),"
                   " CAST(4 * total(cost) AS INTEGER)" +
                   own),
        ElementsAre(figures.str()));
    for (const auto& [percent, figure] : {std::pair("50", node.p50_ns), {"99", node.p99_ns}}) {
      const auto exact = static_cast<double>(sql().number("SELECT duration_ns" + own +
                                                          " ORDER BY 1 LIMIT 1 OFFSET (SELECT (count(*) * " + percent +
                                                          " + 99) / 100 - 1" + own + ')'));
      EXPECT_NEAR(static_cast<double>(figure), exact, exact * 0.016) << percent;
    }
  }
}

TEST_P(Figures, OfTheRunEqualSql) {
  const std::string totals = "WITH t AS (SELECT node, parent, sum(duration_ns) AS ns FROM spans GROUP BY node) ";
  EXPECT_EQ(
      stats.work_ns,
      sql().number(totals + "SELECT sum(max(0, ns - (SELECT coalesce(sum(ns), 0) FROM t i WHERE i.parent = t.node)))"
                            " FROM t JOIN plan_nodes USING (node) WHERE NOT waits"));
  EXPECT_EQ(stats.waiting_ns, sql().number(totals + "SELECT sum(ns) FROM t JOIN plan_nodes USING (node)"
                                                    " WHERE waits AND node NOT IN (SELECT parent FROM t)"));
  EXPECT_EQ(stats.run.span_count, sql().number("SELECT count(*) FROM spans"));
  EXPECT_EQ(stats.run.dropped_spans, sql().number("SELECT dropped_spans FROM runs"));
  EXPECT_DOUBLE_EQ(stats.efficiency, static_cast<double>(stats.work_ns) /
                                         static_cast<double>(sql().number("SELECT duration_ns * threads FROM runs")));

  const auto longest_chain = [&](const std::string& column, const std::string& parent) {
    return sql()
        .rows(
            "WITH mean AS (SELECT node, sum(duration_ns) / iif(parent = 'g', sum(attempt = 1), 1) AS ns FROM spans "
            "WHERE parent = '" +
            parent +
            "' GROUP BY node), chain(last, ns, path) AS (SELECT node, ns, node FROM mean UNION ALL"
            " SELECT node, chain.ns + mean.ns, path || ' ' || node FROM chain, plan_edges, mean"
            " WHERE from_node = last AND to_node = node) SELECT " +
            column + " FROM chain ORDER BY ns DESC LIMIT 1")
        .at(0);
  };
  EXPECT_EQ(std::to_string(stats.critical_path_ns), longest_chain("ns", "g"));
  std::string expected = longest_chain("path", "g") + ' ';
  if (const std::size_t at = expected.find("g.each "); at != std::string::npos)
    expected.insert(at + 7, longest_chain("path", "g.each") + ' ');
  std::string path;
  for (const std::string& node : stats.critical_path) path += node + ' ';
  EXPECT_EQ(path, expected);
}

TEST_F(Reading, GivesEverySpanAsTheViewDoes) {
  g.node(
      "odd",
      [](NodeContext& context, const std::string& text) -> Int {
        context.set_metadata("}\"", Map{{"a", "\\"}});
        context.report_usage({.model = text, .cost = 1e-7});
        throw std::runtime_error(text);
      },
      g.constant(std::string("q\"b\\n\n\x01 é}]")));
  std::vector<std::string> rows;
  reader().for_each_span(run(), [&](const Span& span) {
    rows.push_back(span.error + '|' + span.usage.model + '|' + span.inputs + '|' + span.metadata + '|' +
                   std::to_string(span.start_ns));
    EXPECT_EQ(span.usage.cost, 1e-7);
  });
  EXPECT_EQ(rows, sql().rows("SELECT error, model, inputs, metadata, start_ns FROM spans"));
}

TEST_F(Reading, FiltersRuns) {
  g.node("one", plus_one, g.constant(Int{1}));
  run({.request_id = "r1", .session_id = "s", .user_id = "ann", .tags = {"a", "b"}});
  const Time between = Time::clock::now();
  g.node("two", refuse, g.constant(Int{1}));
  run({.session_id = "s", .tags = {"b"}});
  const auto ids = [&](const RunFilter& filter) {
    Ints found;
    for (const TracedRun& each : reader().runs(filter)) found.push_back(each.id);
    return found;
  };
  for (const RunFilter& filter : {RunFilter(), {.workflow = "g"}, {.session_id = "s"}, {.tags = {"b"}}})
    EXPECT_EQ(ids(filter), (Ints{2, 1}));
  for (const RunFilter& filter :
       {RunFilter{.request_id = "r1"}, {.user_id = "ann"}, {.tags = {"b", "a"}}, {.until = between}})
    EXPECT_EQ(ids(filter), Ints{1});
  for (const RunFilter& filter : {RunFilter{.status = RunStatus::failed}, {.since = between}, {.limit = 1}})
    EXPECT_EQ(ids(filter), Ints{2});
  EXPECT_THAT(ids({.workflow = "other"}), IsEmpty());
  EXPECT_THAT(thrown<TraceError>([&] { reader().run(3); }), HasSubstr("there is no run 3"));
}

TEST_F(Reading, FoldsALoopToItsFailedAndSlowestIterations) {
  g.map_collect("rows", g.constant(counting(2000)), [&](Ref<Int> row) {
    return g.map("cells", g.constant(Ints{1, 0}), [&](Ref<Int> cell) {
      return g.node("check", [](Int y, Int x) { return y % 900 == 10 && x == 0 ? refuse(y) : y; }, row, cell);
    });
  });
  const std::int64_t id = run();
  const SpanTree rows = reader().tree(id, {.iterations = 5}).children.at(0);
  std::vector<std::string> contexts;
  contexts.reserve(rows.children.size());
  for (const SpanTree& cells : rows.children) contexts.push_back(cells.span.context.to_string());
  EXPECT_EQ(contexts, sql().rows("SELECT context FROM spans WHERE node = 'g.rows.cells' ORDER BY status = 'ok',"
                                 " iif(status = 'ok', -duration_ns, 0), length(context), context LIMIT 5"));
  EXPECT_THAT(outline(rows.children.at(1)),
              ElementsAre("g.rows.cells.check [910].[0]", "g.rows.cells.check [910].[1]"));
  EXPECT_EQ(rows.folded_spans, 1995U);
  EXPECT_EQ(reader().tree(id, {.iterations = 1}).children.at(0).folded_failures, 2U);
  EXPECT_THAT(outline(reader().tree(id, {.context = "[77].[1]"})),
              ElementsAre("g.rows main", "g.rows.cells [77]", "g.rows.cells.check [77].[1]"));
  EXPECT_THAT(outline(reader().tree(id, {.context = "[77].[2]"})), IsEmpty());

  const std::vector<Span> failures = reader().failures(id, 2);
  ASSERT_EQ(failures.size(), 2U);
  EXPECT_EQ(failures[1].context.to_string() + failures[1].error, "[910].[1]refused 910");
  EXPECT_THAT(failures[1].inputs, HasSubstr("910"));
}

TEST_F(Reading, WorksWhileARunIsGoing) {
  Latch go_on;
  g.for_each("each", g.constant(counting(3)),
             [&](Ref<Int> x) { g.node("step", [&](Int v) { return v == 2 && go_on.wait(); }, x); });
  const RunHandle handle = runtime.submit(g.compile());
  const TraceReader trace = reader();
  EXPECT_TRUE(eventually([&] { return !trace.runs().empty() && trace.run(1).span_count == 2; }));
  EXPECT_EQ(trace.run(1).status, RunStatus::running);
  EXPECT_THAT(outline(trace.tree(1)), ElementsAre("g.each.step [0]", "g.each.step [1]"));
  EXPECT_EQ(trace.stats(1).elapsed_ns,
            sql().number("SELECT max(s.start_ns + s.duration_ns - r.start_ns) FROM spans s, runs r"));
  go_on.count_down();
  EXPECT_TRUE(handle.get().ok());
  runtime.flush();
  EXPECT_EQ(outline(trace.tree(1)).size(), 4U);
}

TEST_F(Reading, KeepsOnlyATraceparentThatIsWellFormed) {
  const std::string ids = "-0123456789abcdef0123456789abcdef-00000000000000ab-01";
  for (const std::string& header : {"00" + ids, "07" + ids + "-more"})
    EXPECT_EQ(reader().run(run({.traceparent = header})).traceparent, "00" + ids);
  for (const std::string& header :
       {"ff" + ids, "00" + ids + "-more", "0A" + ids, ids, "00" + ids.substr(0, 48) + "00-01"})
    EXPECT_EQ(reader().run(run({.traceparent = header})).traceparent, "") << header;
}

TEST_F(Reading, AReportStaysSmallWhateverTheRunHolds) {
  const std::string markup(3000, '<');
  g.map_collect(markup.substr(0, 200), g.constant(counting(150)), [&](Ref<Int> x) {
    Ref<Int> last = x;
    for (int i = 0; i < 130; ++i) last = g.node(std::to_string(i), plus_one, last);
    return g.node(
        "fail", [&](Int, const std::string& text) -> Int { throw std::runtime_error(text); }, last, g.constant(markup));
  });
  for (int i = 0; i < 1200; ++i) {
    g.node(markup.substr(0, 200) + std::to_string(i), [] { return 1; });
    if (i != 0 && i != 1199) continue;
    std::ostringstream page;
    reader().write_report(run(), page);
    EXPECT_LT(page.str().size(), 5'000'000U);
    EXPECT_EQ(page.str().find("<<"), std::string::npos);
  }
}

TEST_F(Reading, DamagedSpansAndAFailedStreamAreErrors) {
  g.node("one", plus_one, g.constant(Int{1}));
  const std::int64_t id = run();
  std::ofstream nowhere;
  EXPECT_THAT(thrown<TraceError>([&] { reader().write_otlp(id, nowhere); }), HasSubstr("could not be written"));
  const support::Sql editor(folder.path(), true);
  while (editor.number("SELECT length(spans) FROM stored_spans") != 0) {
    editor.rows("UPDATE stored_spans SET spans = substr(spans, 1, length(spans) - 1)");
    EXPECT_THAT(thrown<TraceError>([&] { reader().tree(id); }), HasSubstr("damaged"));
  }
}

}  // namespace
}  // namespace cellflow
