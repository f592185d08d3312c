#pragma once

#include <sys/stat.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/records/descriptor.hpp"

namespace cellflow::detail {

struct FileRange {
  std::size_t offset;
  std::size_t size;
};

// Replaces `out` by the bytes of the range. Throws Error.
void read_file_range(const Descriptor& file, const FileRange& range, std::string& out);

// Tells whether a regular file was truncated or rewritten while it was being read. It keeps a checksum of all that was
// read, and reads the file a second time only if its time of modification has changed, as it also does on an append.
//
// Threads: one at a time may call next_range(), and any number note_bytes(). check() must happen after all of those.
class FileWatch {
 public:
  // Reading starts at the file's present position. `file` must outlive the watch.
  FileWatch(const Descriptor& file, const struct stat& status) noexcept;

  // Returns the place of the next `size` bytes, which must then be given to note_bytes().
  FileRange next_range(std::size_t size);
  void note_bytes(const FileRange& range, std::string_view bytes) noexcept;

  std::size_t position() const noexcept { return position_; }

  // Throws Error unless the file still has the bytes that were read, and all that it had at first were among them.
  void check() const;

 private:
  struct EqualRanges {
    std::size_t size;
    std::size_t count;
  };

  const Descriptor& file_;
  const struct stat first_status_;
  const std::size_t start_;
  std::size_t position_;
  std::vector<EqualRanges> ranges_;

  // The sum of the ranges' hashes. Relaxed: the caller orders check() after every note_bytes().
  std::atomic<std::uint64_t> checksum_{0};
};

}  // namespace cellflow::detail
