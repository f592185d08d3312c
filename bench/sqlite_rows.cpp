// The baselines that use SQLite directly, in WAL mode and with the same settings as cellflow. They only write:
// nothing is scheduled, timed or queued.
#include <sqlite3.h>

#include <initializer_list>

#include "workloads.hpp"

namespace bench {
namespace {

class Table {
 public:
  Table(const ScratchFile& file, const char* create, const char* insert) {
    sqlite3_open_v2(file.path().c_str(), &database_, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX,
                    nullptr);
    execute(
        "PRAGMA page_size = 8192; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = OFF");
    execute(create);
    sqlite3_prepare_v2(database_, insert, -1, &insert_, nullptr);
  }
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;
  ~Table() {
    sqlite3_finalize(insert_);
    sqlite3_close(database_);
  }

  void execute(const char* sql) { sqlite3_exec(database_, sql, nullptr, nullptr, nullptr); }

  void insert(std::initializer_list<Int> fields) {
    int column = 0;
    for (const Int field : fields) sqlite3_bind_int64(insert_, ++column, field);
    sqlite3_step(insert_);
    sqlite3_reset(insert_);
  }

 private:
  sqlite3* database_ = nullptr;
  sqlite3_stmt* insert_ = nullptr;
};

}  // namespace

// A row of 8 integers for each span, 8,192 rows a transaction, with no index.
void sqlite_rows_trace(benchmark::State& state) {
  constexpr Int rows_per_transaction = 8192;
  const ScratchFile file;
  Table table(file, "CREATE TABLE spans (run, id, parent, node, context, thread, start_ns, duration_ns)",
              "INSERT INTO spans VALUES (?, ?, ?, ?, ?, ?, ?, ?)");
  Int run_id = 0;
  const auto run = [&] {
    ++run_id;
    table.execute("BEGIN IMMEDIATE");
    for (Int span = 0; span < trace_spans; ++span) {
      table.insert({run_id, span + 2, 1, 2, span, 0, (Int{1} << 60) + (span * 100), 25});
      if ((span + 1) % rows_per_transaction == 0) table.execute("COMMIT; BEGIN IMMEDIATE");
    }
    table.execute("COMMIT");
  };
  time_trace(state, run, [&] { return file.query("SELECT count(*) FROM spans"); });
}

void sqlite_commits_counter(benchmark::State& state) {
  const ScratchFile file;
  Table table(file, "CREATE TABLE steps (value)", "INSERT INTO steps VALUES (?)");
  const auto run = [&] {
    Int value = 0;
    while (value < counter_steps) table.insert({value = increment(value)});
    return value;
  };
  time_counter(state, file, run, [&] { return file.query("SELECT count(*) FROM steps"); });
}

// SQLite has one writer at a time, so its best is one thread that takes the runs' steps in turn.
void sqlite_durable_steps(benchmark::State& state, DurableSteps work) {
  const ScratchFile file(std::filesystem::current_path());
  Table table(file, "CREATE TABLE steps (run, value)", "INSERT INTO steps VALUES (?, ?)");
  if (work.survives_power_loss) table.execute("PRAGMA synchronous = FULL");
  const auto run = [&] {
    Int steps = 0;
    while (steps < work.steps()) {
      steps = increment(steps);
      table.insert({steps % work.runs, steps});
    }
    return steps;
  };
  time_durable_steps(state, work, run, [&] { return file.query("SELECT count(*) FROM steps"); });
}

}  // namespace bench
