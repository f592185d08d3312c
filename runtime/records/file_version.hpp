// The Parquet helper includes this too.
#pragma once

#include <filesystem>
#include <string>

namespace cellflow::detail {

// Returns a text that changes when the file does. Throws std::filesystem::filesystem_error.
inline std::string version_of_file(const std::string& path) {
  return std::to_string(std::filesystem::file_size(path)) + ' ' +
         std::to_string(std::filesystem::last_write_time(path).time_since_epoch().count());
}

// A file as it was when it was first read.
struct VersionedFile {
  std::string path;
  std::string version;
};

}  // namespace cellflow::detail
