#pragma once

#include <filesystem>

namespace cellflow::detail {

// Returns the absolute path with every link followed, including a link to a file that does not exist yet. Throws
// filesystem_error.
inline std::filesystem::path resolved_path(const std::filesystem::path& path) {
  namespace fs = std::filesystem;
  constexpr int most_links = 40;
  fs::path resolved = fs::weakly_canonical(fs::absolute(path));
  for (int links = 0; links < most_links && fs::is_symlink(resolved); ++links)
    resolved = fs::weakly_canonical(resolved.parent_path() / fs::read_symlink(resolved));
  return resolved;
}

}  // namespace cellflow::detail
