// The trace's baseline: a row of 8 integers for each span, 8,192 rows a transaction, in WAL mode with no index.
// It only writes: nothing is scheduled, timed or queued.
#include <sqlite3.h>

#include "workloads.hpp"

namespace bench {

void sqlite_rows_trace(benchmark::State& state) {
  constexpr Int rows_per_transaction = 8192;
  const ScratchFile file;
  sqlite3* database = nullptr;
  sqlite3_open_v2(file.path().c_str(), &database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX,
                  nullptr);
  const auto execute = [&](const char* sql) { sqlite3_exec(database, sql, nullptr, nullptr, nullptr); };
  execute(
      "PRAGMA page_size = 8192; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = OFF;"
      "CREATE TABLE spans (run, id, parent, node, context, thread, start_ns, duration_ns)");
  sqlite3_stmt* insert = nullptr;
  sqlite3_prepare_v2(database, "INSERT INTO spans VALUES (?, ?, ?, ?, ?, ?, ?, ?)", -1, &insert, nullptr);

  Int run_id = 0;
  const auto run = [&] {
    ++run_id;
    execute("BEGIN IMMEDIATE");
    for (Int span = 0; span < trace_spans; ++span) {
      int column = 0;
      for (const Int field : {run_id, span + 2, Int{1}, Int{2}, span, Int{0}, (Int{1} << 60) + (span * 100), Int{25}}) {
        sqlite3_bind_int64(insert, ++column, field);
      }
      sqlite3_step(insert);
      sqlite3_reset(insert);
      if ((span + 1) % rows_per_transaction == 0) execute("COMMIT; BEGIN IMMEDIATE");
    }
    execute("COMMIT");
  };
  time_trace(state, run, [&] { return file.query("SELECT count(*) FROM spans"); });
  sqlite3_finalize(insert);
  sqlite3_close(database);
}

}  // namespace bench
