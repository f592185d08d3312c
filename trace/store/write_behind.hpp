#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cstddef>
#include <string>
#include <utility>

namespace cellflow::detail {

// Asks the kernel to start writing a WAL to disk while the writer is still filling it, so that SQLite's next sync has
// little to wait for. This is only a hint, so errors are left for that sync to report. SQLite holds no lock on a WAL,
// so closing a descriptor of that file is safe.
class WriteBehind {
 public:
  explicit WriteBehind(std::string wal) : wal_(std::move(wal)) {}

  void add(std::size_t bytes) noexcept {
    pending_ += bytes;
    if (pending_ < bytes_per_hint) return;
    pending_ = 0;
    const int file = ::open(wal_.c_str(), O_RDONLY | O_CLOEXEC);
    if (file < 0) return;
    ::sync_file_range(file, 0, 0, SYNC_FILE_RANGE_WRITE);
    ::close(file);
  }

 private:
  static constexpr std::size_t bytes_per_hint = std::size_t{1} << 19U;

  std::string wal_;
  std::size_t pending_ = 0;
};

}  // namespace cellflow::detail
