#include "runtime/records/file_watch.hpp"

#include <unistd.h>

#include <algorithm>
#include <cellflow/error.hpp>
#include <cerrno>

#include "runtime/records/record_key.hpp"
#include "state/encoding/byte_words.hpp"

namespace cellflow::detail {
namespace {

constexpr const char* became_shorter = "it became shorter while it was being read";

std::uint64_t hash_of_range(const FileRange& range, std::string_view bytes) noexcept {
  return word_at(key_of(bytes, range.offset).data.data());
}

}  // namespace

void read_file_range(const Descriptor& file, const FileRange& range, std::string& out) {
  out.resize(range.size);
  std::size_t done = 0;
  while (done != range.size) {
    const ssize_t got =
        pread(file.number(), out.data() + done, range.size - done, static_cast<off_t>(range.offset + done));
    if (got == 0) throw Error(became_shorter);
    if (got < 0 && errno != EINTR) throw_system_error("cannot read it", errno);
    if (got > 0) done += static_cast<std::size_t>(got);
  }
}

// Standard input may have been read from before, so the file's own position counts.
FileWatch::FileWatch(const Descriptor& file, const struct stat& status) noexcept
    : file_(file),
      first_status_(status),
      start_(static_cast<std::size_t>(std::max<off_t>(0, lseek(file.number(), 0, SEEK_CUR)))),
      position_(start_) {}

FileRange FileWatch::next_range(std::size_t size) {
  if (ranges_.empty() || ranges_.back().size != size) ranges_.push_back({.size = size, .count = 0});
  ++ranges_.back().count;
  position_ += size;
  return {.offset = position_ - size, .size = size};
}

void FileWatch::note_bytes(const FileRange& range, std::string_view bytes) noexcept {
  checksum_.fetch_add(hash_of_range(range, bytes), std::memory_order_relaxed);  // Relaxed: see checksum_.
}

void FileWatch::check() const {
  struct stat status = {};
  if (fstat(file_.number(), &status) != 0) throw_system_error("cannot read it", errno);
  const bool is_untouched = status.st_size == first_status_.st_size &&
                            status.st_mtim.tv_sec == first_status_.st_mtim.tv_sec &&
                            status.st_mtim.tv_nsec == first_status_.st_mtim.tv_nsec;
  if (is_untouched) return;
  if (position_ < static_cast<std::size_t>(first_status_.st_size)) throw Error(became_shorter);
  std::uint64_t checksum = 0;
  std::size_t offset = start_;
  std::string bytes;
  for (const auto& [size, count] : ranges_) {
    for (std::size_t i = 0; i < count; ++i) {
      const FileRange range{.offset = offset, .size = size};
      read_file_range(file_, range, bytes);
      checksum += hash_of_range(range, bytes);
      offset += size;
    }
  }
  // Relaxed: see checksum_.
  if (checksum != checksum_.load(std::memory_order_relaxed)) throw Error("it was rewritten while it was being read");
}

}  // namespace cellflow::detail
