// Finding and reading files. Nothing here knows of cellflow.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

namespace census {

struct Listing {
  std::vector<std::string> files;     // sorted
  std::vector<std::string> problems;  // folders that could not be read
};

// The regular files under `root`, as `find -type f` sees them. It leaves out `database` and the files beside it:
// opening one of them in the process that writes it would drop SQLite's locks.
Listing list_files(const std::filesystem::path& root, const std::filesystem::path& database);

// Threads: any number may read at once.
class File {
 public:
  explicit File(std::string path);
  File(File&& other) noexcept : path_(std::move(other.path_)), descriptor_(std::exchange(other.descriptor_, -1)) {}
  File& operator=(File&&) = delete;
  ~File();

  std::uint64_t size() const;

  // Less than `size` only at the end of the file.
  std::string read(std::uint64_t offset, std::size_t size) const;

 private:
  [[noreturn]] void fail() const;

  std::string path_;
  int descriptor_;
};

}  // namespace census
