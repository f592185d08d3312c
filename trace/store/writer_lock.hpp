#pragma once

#include <string>

namespace cellflow::detail {

// Makes its holder the one writer of a database, against other processes and against this one.
//
// The lock is on a file of its own, `<database>-lock`: closing any descriptor of the database itself would drop
// SQLite's locks. The kernel releases it if the process dies.
class WriterLock {
 public:
  // Throws TraceError if the database has a writer, or the lock cannot be made.
  explicit WriterLock(const std::string& database);
  WriterLock(const WriterLock&) = delete;
  WriterLock& operator=(const WriterLock&) = delete;
  ~WriterLock();

  // It takes no lock, so it cannot turn a writer away.
  static bool is_held(const std::string& database);

 private:
  std::string path_;
  int descriptor_ = -1;
};

}  // namespace cellflow::detail
