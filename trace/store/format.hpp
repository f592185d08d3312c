// The database format: its tables and views, and how a file is recognised. docs/database.md describes it.
#pragma once

#include <cellflow/duration.hpp>
#include <chrono>
#include <string>

#include "trace/store/sqlite.hpp"
#include "trace/store/writer_lock.hpp"

namespace cellflow::detail {

[[noreturn]] void refuse_damaged(const std::string& path);

// A read-only connection that can be used while a writer is active.
class ReadableDatabase {
 public:
  // While a Snapshot lives, all queries see the same commit.
  class Snapshot {
   public:
    explicit Snapshot(ReadableDatabase& database);
    Snapshot(const Snapshot&) = delete;
    Snapshot& operator=(const Snapshot&) = delete;
    ~Snapshot();

    Connection& connection() const noexcept { return connection_; }

    // Whether a writer has the database open. If none has, a run whose stored status is `running` has crashed.
    bool has_writer() const noexcept { return has_writer_; }

   private:
    Connection& connection_;
    bool has_writer_;
  };

  // Throws TraceError for a file that is missing, truncated, not a cellflow database, or in a newer format.
  explicit ReadableDatabase(const std::string& path);

 private:
  Connection connection_;
};

using Snapshot = ReadableDatabase::Snapshot;

// The one connection that writes a database, with the lock that makes it the only one.
class WritableDatabase {
 public:
  // Creates the tables in a new or empty file, and marks the runs of a dead writer as crashed. A file that is not a
  // cellflow database, or is in a newer format, is refused with a TraceError and left unchanged.
  WritableDatabase(const std::string& path, Duration lock_timeout);

  Connection& connection() noexcept { return connection_; }

 private:
  std::string path_;  // absolute, with links resolved, so that every name of the file leads to one lock
  WriterLock lock_;
  Connection connection_;
};

}  // namespace cellflow::detail
