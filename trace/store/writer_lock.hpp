#pragma once

#include <string>

namespace cellflow::detail {

// Makes its holder the only writer of a database. It excludes writers in other processes and in this process.
//
// The lock is on a separate file, `<database>-lock`, because closing any descriptor of the database itself would drop
// SQLite's locks. The kernel releases the lock if the process dies.
class WriterLock {
 public:
  // Throws TraceError if the database has a writer, or the lock cannot be made.
  explicit WriterLock(const std::string& database);
  WriterLock(const WriterLock&) = delete;
  WriterLock& operator=(const WriterLock&) = delete;
  ~WriterLock();

  // Whether the database has a writer. The check takes no lock, so it cannot cause a writer to be refused.
  static bool is_held(const std::string& database);

 private:
  std::string path_;
  int descriptor_ = -1;
};

}  // namespace cellflow::detail
