// Questions to a database of 10 million spans, as whole programs. The peer has the same spans, a row for each.
#include <sqlite3.h>

#include <cellflow/cellflow.hpp>
#include <fstream>

#include "programs.hpp"
#include "workloads.hpp"

namespace bench {
namespace {

constexpr Int spans = 10'000'000;

void record(const std::string& path) {
  cellflow::Graph g("trace");
  g.map("each", g.input<std::vector<Int>>("xs"), [&](cellflow::Ref<Int> x) {
    for (const char* name : {"first", "second", "third"}) x = g.node(name, [](Int v) { return increment(v); }, x);
  });
  cellflow::Runtime runtime({.trace = {.path = path}});
  static_cast<void>(runtime.run(g.compile(), {{"xs", counting((spans - 1) / 3)}}));
}

void copy_to_rows(const std::string& from, const std::string& to) {
  sqlite3* database = nullptr;
  sqlite3_stmt* insert = nullptr;
  sqlite3_open(to.c_str(), &database);
  sqlite3_exec(database,
               "PRAGMA journal_mode = OFF; BEGIN; CREATE TABLE spans (run_id, node, failed, start_ns, duration_ns)",
               nullptr, nullptr, nullptr);
  sqlite3_prepare_v2(database, "INSERT INTO spans VALUES (1, ?, 0, ?, ?)", -1, &insert, nullptr);
  cellflow::TraceReader(from).for_each_span(1, [&](const cellflow::Span& span) {
    sqlite3_bind_text(insert, 1, span.node.c_str(), -1, SQLITE_STATIC);
    sqlite3_bind_int64(insert, 2, span.start_ns);
    sqlite3_bind_int64(insert, 3, span.duration_ns);
    sqlite3_step(insert);
    sqlite3_reset(insert);
  });
  sqlite3_finalize(insert);
  sqlite3_exec(database, "COMMIT", nullptr, nullptr, nullptr);
  sqlite3_close(database);
}

void time_question(benchmark::State& state, const std::string& command, const std::string& answer) {
  static const ScratchFile folder;
  if (!std::filesystem::exists(folder.path())) {
    record(folder.path());
    copy_to_rows(folder.path(), folder.beside("rows.db"));
  }
  time_program(state, folder, with_peak(command) + " > out", 1, [&] {
    std::ifstream output(folder.beside("out"));
    const std::string text(std::istreambuf_iterator<char>(output), {});
    state.counters["bytes"] = static_cast<double>(text.size());
    return text.find(answer) != std::string::npos && text.size() < 5'000'000;
  });
}

}  // namespace

void cellflow_runs(benchmark::State& state) {
  time_question(state, cellflow_program + " runs bench.db", " 10,000,000 ");
}
void cellflow_stats(benchmark::State& state) {
  time_question(state, cellflow_program + " stats bench.db", " 3,333,333 ");
}
void cellflow_show(benchmark::State& state) {
  time_question(state, cellflow_program + " show bench.db", " 9,999,984 more");
}

void cellflow_report(benchmark::State& state) {
  time_question(state, cellflow_program + " report bench.db -o -", R"("spans":10000000)");
}

void rows_runs(benchmark::State& state) {
  time_question(state, "sqlite3 rows.db 'SELECT run_id, count(*), min(start_ns) FROM spans GROUP BY run_id'",
                "|10000000|");
}

// Without the percentiles, which would take a sort for each node.
void rows_stats(benchmark::State& state) {
  time_question(state,
                "sqlite3 rows.db 'SELECT node, count(*), sum(failed), sum(duration_ns), max(duration_ns) FROM spans"
                " WHERE run_id = 1 GROUP BY node'",
                "|3333333|");
}

}  // namespace bench
