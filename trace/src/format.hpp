// The database format: its tables and views, and how a file is recognised. docs/database.md describes it.
#pragma once

#include <chrono>
#include <string>

#include "sqlite.hpp"
#include "writer_lock.hpp"

namespace cellflow::detail {

// The one connection that writes a database, with the lock that makes it the only one.
class WritableDatabase {
 public:
  // Makes the tables in a new or empty file, and marks the runs of a dead writer as crashed. A foreign or newer file
  // is refused with a TraceError and left as it was.
  WritableDatabase(const std::string& path, std::chrono::milliseconds lock_timeout);

  Connection& connection() noexcept { return connection_; }

 private:
  std::string path_;  // absolute, with links resolved, so that every name of the file leads to one lock
  WriterLock lock_;
  Connection connection_;
};

}  // namespace cellflow::detail
