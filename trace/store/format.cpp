#include "trace/store/format.hpp"

#include <sqlite3.h>
#include <unistd.h>

#include <cellflow/duration.hpp>
#include <cellflow/error.hpp>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <system_error>
#include <thread>

#include "trace/store/resolved_path.hpp"

namespace cellflow::detail {
namespace {

constexpr std::int64_t application_id = 0x43'45'4C'46;  // "CELF"
constexpr std::int64_t format_version = 2;

constexpr const char* tables = R"sql(
CREATE TABLE stored_names (id INTEGER PRIMARY KEY, node TEXT NOT NULL, parent TEXT NOT NULL, UNIQUE (node, parent));

CREATE TABLE stored_plans (id INTEGER PRIMARY KEY, digest INTEGER NOT NULL, workflow TEXT NOT NULL,
  nodes TEXT NOT NULL, edges TEXT NOT NULL);
CREATE INDEX stored_plans_by_digest ON stored_plans (digest);

CREATE TABLE stored_runs (id INTEGER PRIMARY KEY AUTOINCREMENT, plan_id INTEGER NOT NULL, request_id TEXT NOT NULL,
  session_id TEXT NOT NULL, user_id TEXT NOT NULL, start_ns INTEGER NOT NULL, threads INTEGER NOT NULL, traceparent TEXT,
  status TEXT NOT NULL, error TEXT, duration_ns INTEGER, spans INTEGER NOT NULL, dropped_spans INTEGER NOT NULL,
  tags TEXT NOT NULL, totals TEXT NOT NULL);
CREATE INDEX stored_runs_running ON stored_runs (id) WHERE status = 'running';

CREATE TABLE stored_spans (id INTEGER PRIMARY KEY, run_id INTEGER NOT NULL, thread INTEGER NOT NULL,
  base_id INTEGER NOT NULL, base_ns INTEGER NOT NULL, first_ns INTEGER NOT NULL, last_ns INTEGER NOT NULL,
  failures INTEGER NOT NULL, checksum INTEGER NOT NULL, spans TEXT NOT NULL);
CREATE INDEX stored_spans_by_run ON stored_spans (run_id);

CREATE TABLE stored_checkpoints (kind INTEGER NOT NULL, name BLOB NOT NULL, part BLOB NOT NULL,
  number INTEGER NOT NULL, key_checksum INTEGER NOT NULL, checksum INTEGER NOT NULL, data BLOB NOT NULL,
  UNIQUE (kind, name, part, number, key_checksum));

CREATE TABLE stored_losses (runs INTEGER NOT NULL, spans INTEGER NOT NULL);
INSERT INTO stored_losses VALUES (0, 0);
)sql";

// A file of format 1 may lack this table, so a writer adds it where it is missing.
constexpr const char* parts_table = R"sql(
CREATE TABLE IF NOT EXISTS stored_parts (run_id INTEGER NOT NULL, thread INTEGER NOT NULL, start_ns INTEGER NOT NULL,
  name INTEGER NOT NULL, span_id INTEGER NOT NULL, duration_ns INTEGER NOT NULL,
  PRIMARY KEY (run_id, start_ns, thread, name)) WITHOUT ROWID;
)sql";

constexpr const char* views = R"sql(
CREATE VIEW runs AS
SELECT r.id, p.workflow, r.request_id, r.session_id, r.user_id, r.status, r.error, r.tags, r.start_ns, r.duration_ns,
       r.dropped_spans, r.plan_id, r.threads, r.spans AS span_count, r.traceparent
FROM stored_runs r LEFT JOIN stored_plans p ON p.id = r.plan_id;

CREATE VIEW spans AS
SELECT b.run_id,
       b.base_id + json_extract(s.value, '$[0]') AS span_id,
       b.base_id + json_extract(s.value, '$[1]') AS parent_span_id,
       n.node, nullif(n.parent, '') AS parent,
       json_extract(s.value, '$[3]') AS context,
       coalesce(json_extract(s.value, '$[6].attempt'), 1) AS attempt,
       b.thread,
       b.base_ns + json_extract(s.value, '$[4]') AS start_ns,
       json_extract(s.value, '$[5]') AS duration_ns,
       coalesce(json_extract(s.value, '$[6].status'), 'ok') AS status,
       json_extract(s.value, '$[6].error') AS error,
       json_extract(s.value, '$[6].inputs') AS inputs,
       json_extract(s.value, '$[6].outputs') AS outputs,
       json_extract(s.value, '$[6].model') AS model,
       json_extract(s.value, '$[6].prompt_tokens') AS prompt_tokens,
       json_extract(s.value, '$[6].completion_tokens') AS completion_tokens,
       json_extract(s.value, '$[6].cost') AS cost,
       json_extract(s.value, '$[6].metadata') AS metadata,
       coalesce(json_extract(s.value, '$[6].superseded'), 0) AS superseded
FROM stored_spans b CROSS JOIN json_each(b.spans) s LEFT JOIN stored_names n ON n.id = json_extract(s.value, '$[2]');

CREATE VIEW node_totals AS
SELECT r.id AS run_id, n.node, nullif(n.parent, '') AS parent,
       json_extract(t.value, '$[1]') AS spans,
       json_extract(t.value, '$[2]') AS failures,
       json_extract(t.value, '$[3]') AS total_ns,
       json_extract(t.value, '$[4]') AS max_ns,
       coalesce(json_extract(t.value, '$[5]'), 0) AS prompt_tokens,
       coalesce(json_extract(t.value, '$[6]'), 0) AS completion_tokens,
       coalesce(json_extract(t.value, '$[7]'), 0.0) AS cost,
       coalesce(json_extract(t.value, '$[8]'), 0) AS retries
FROM stored_runs r CROSS JOIN json_each(r.totals) t LEFT JOIN stored_names n ON n.id = json_extract(t.value, '$[0]');

CREATE VIEW plan_nodes AS
SELECT p.id AS plan_id, n.node, n.parent, json_extract(e.value, '$[1]') AS kind,
       coalesce(json_extract(e.value, '$[2]'), 0) AS waits
FROM stored_plans p CROSS JOIN json_each(p.nodes) e LEFT JOIN stored_names n ON n.id = json_extract(e.value, '$[0]');

CREATE VIEW plan_edges AS
SELECT p.id AS plan_id, a.node AS from_node, b.node AS to_node
FROM stored_plans p CROSS JOIN json_each(p.edges) e
LEFT JOIN stored_names a ON a.id = json_extract(e.value, '$[0]')
LEFT JOIN stored_names b ON b.id = json_extract(e.value, '$[1]');

CREATE VIEW dropped_runs AS SELECT runs, spans FROM stored_losses;
)sql";

[[noreturn]] void refuse_foreign(const std::string& path) {
  throw TraceError(path + ": not a cellflow database; it was left as it is, so choose another path");
}

// Returns whether the database is still empty. Throws if it is neither empty nor a cellflow database of a known
// version.
bool check_identity(Connection& connection) {
  try {
    const std::int64_t id = connection.integer("PRAGMA application_id");
    const std::int64_t version = connection.integer("PRAGMA user_version");
    if (id == 0 && version == 0 && connection.integer("SELECT count(*) FROM sqlite_master") == 0) return true;
    if (id != application_id || version < 1) refuse_foreign(connection.path());
    if (version > format_version) {
      throw TraceError(connection.path() + ": its format is version " + std::to_string(version) +
                       " and this cellflow knows up to " + std::to_string(format_version) + "; upgrade cellflow");
    }
    return false;
  } catch (const SqliteError& error) {
    if (error.code() == SQLITE_NOTADB) refuse_foreign(connection.path());
    throw;
  }
}

// Resolves the path. A file that is not a cellflow database is refused before any other file is created beside it.
std::string checked_path(const std::string& path) {
  namespace fs = std::filesystem;
  constexpr std::uintmax_t smallest_database = 512;
  try {
    fs::path resolved = resolved_path(path);
    if (!fs::exists(resolved)) return resolved;
    if (!fs::is_regular_file(resolved)) throw TraceError(path + ": not a regular file; name a database file");
    // SQLite treats a file of one byte as an empty database, and would overwrite it.
    if (const std::uintmax_t size = fs::file_size(resolved); size > 0 && size < smallest_database) refuse_foreign(path);
    try {
      Connection main_file(resolved, Connection::Mode::peek, {});
      check_identity(main_file);
    } catch (const SqliteError& error) {
      // Without its WAL or journal, an intact file can look damaged. The later check under the lock decides.
      if (error.code() != SQLITE_CORRUPT) throw;
    }
    return resolved;
  } catch (const fs::filesystem_error& error) {
    throw TraceError(path + ": " + error.code().message());
  }
}

// Changing the journal mode ignores SQLite's busy timeout, so this function does its own retries.
void enter_wal_mode(Connection& connection, Duration lock_timeout) {
  const auto start = std::chrono::steady_clock::now();
  for (;;) {
    try {
      connection.execute("PRAGMA journal_mode = WAL");
      return;
    } catch (const SqliteError& error) {
      const auto waited = std::chrono::steady_clock::now() - start;
      if (error.code() != SQLITE_BUSY || waited >= lock_timeout.nanoseconds()) throw;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

// Every reason to refuse the file is checked here, before SQLite creates its own files beside the database.
Connection open_for_reading(const std::string& given) {
  namespace fs = std::filesystem;
  const std::string path = checked_path(given);
  std::error_code ignored;
  if (!fs::exists(path, ignored))
    throw TraceError(given + ": there is no such file; `cellflow run --db FILE` or a Runtime's trace makes one");
  if (fs::file_size(path, ignored) == 0) throw TraceError(given + ": the file is empty, and so no cellflow database");
  // SQLite needs to write in the folder to create the index of a WAL.
  const bool folder_is_writable = access(fs::path(path).parent_path().c_str(), W_OK) == 0;
  const std::uintmax_t wal_bytes = fs::file_size(path + "-wal", ignored);
  if (ignored || wal_bytes == 0) {
    Connection main_file(path, Connection::Mode::peek, {});
    check_identity(main_file);
    const std::int64_t size =
        main_file.integer("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size");
    // A writer that has just started may be making the file longer.
    if (fs::file_size(path, ignored) < static_cast<std::uintmax_t>(size) && !WriterLock::is_held(path))
      refuse_damaged(path);
    // An ordinary connection would leave files beside the database, which could lock out the database's owner.
    if ((!folder_is_writable || access(path.c_str(), W_OK) != 0) && !WriterLock::is_held(path)) return main_file;
  } else if (!folder_is_writable && !fs::exists(path + "-shm", ignored)) {
    throw TraceError(given + ": its -wal file can be read only in a folder that can be written; copy both to one");
  }
  return {path, Connection::Mode::read_only, std::chrono::seconds(10)};
}

}  // namespace

void refuse_damaged(const std::string& path) {
  throw TraceError(path + ": the database is damaged or cut short; restore it, together with any -wal file beside it");
}

ReadableDatabase::ReadableDatabase(const std::string& path) : connection_(open_for_reading(path)) {
  if (check_identity(connection_)) refuse_foreign(path);
}

// The writer's lock is checked before and after the snapshot starts, so that a run whose writer starts or ends in
// between is not reported as crashed.
ReadableDatabase::Snapshot::Snapshot(ReadableDatabase& database)
    : connection_(database.connection_), has_writer_(WriterLock::is_held(connection_.path())) {
  Statement start(connection_, "SELECT 1 FROM stored_losses");
  start.next_row();
  connection_.execute("BEGIN");
  has_writer_ = has_writer_ || WriterLock::is_held(connection_.path());
}

ReadableDatabase::Snapshot::~Snapshot() {
  try {
    connection_.execute("COMMIT");
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): an error has ended the transaction already
  }
}

WritableDatabase::WritableDatabase(const std::string& path, Duration lock_timeout)
    : path_(checked_path(path)), lock_(path_), connection_(path_, Connection::Mode::read_write, lock_timeout) {
  connection_.checkpoint_on_close(false);
  const bool empty = check_identity(connection_);
  connection_.checkpoint_on_close(true);
  if (empty) {
    // The tables and the application id are written before WAL mode is set, so that the main file alone identifies
    // itself as a cellflow database.
    const std::string create =
        "PRAGMA page_size = 8192; PRAGMA auto_vacuum = INCREMENTAL; BEGIN IMMEDIATE;"
        "PRAGMA application_id = " +
        std::to_string(application_id) + "; PRAGMA user_version = " + std::to_string(format_version) + ';' + tables +
        parts_table + views + "COMMIT";
    connection_.execute(create.c_str());
  }
  enter_wal_mode(connection_, lock_timeout);
  connection_.execute(
      "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = OFF; PRAGMA journal_size_limit = 33554432;"
      "BEGIN IMMEDIATE; UPDATE stored_runs SET status = 'crashed' WHERE status = 'running'; COMMIT");
  connection_.execute(parts_table);
  // Format 2 only adds to format 1, so the number is all that changes.
  if (connection_.integer("PRAGMA user_version") != format_version)
    connection_.execute(("PRAGMA user_version = " + std::to_string(format_version)).c_str());
}

}  // namespace cellflow::detail
