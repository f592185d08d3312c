#include "runtime/records/input_files.hpp"

#include <glob.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cellflow/error.hpp>
#include <filesystem>
#include <memory>
#include <set>
#include <span>
#include <string_view>
#include <system_error>
#include <utility>

#include "runtime/records/compression.hpp"

namespace cellflow::detail {
namespace {

namespace fs = std::filesystem;

bool has_data_extension(const std::string& name) {
  constexpr std::array<std::string_view, 5> known{"csv", "tsv", "jsonl", "json", "parquet"};
  return std::ranges::count(known, format_extension(name)) != 0;
}

// Tools mark their own files and folders with a dot or an underscore, as in _SUCCESS. Office programs start the name
// of a lock file with ~$.
bool is_of_a_tool(const std::string& name) {
  return name.starts_with('.') || name.starts_with('_') || name.starts_with("~$");
}

// Returns the start of a sentence about one or more files.
std::string first_and_more(const std::vector<std::string>& files) {
  return std::ranges::min(files) +
         (files.size() == 1 ? " is" : " and " + std::to_string(files.size() - 1) + " more are");
}

void add_folder(const std::string& folder, std::vector<std::string>& files, std::vector<std::string>& notes) {
  const std::size_t earlier = files.size();
  std::vector<std::string> others;
  const fs::recursive_directory_iterator end;
  for (fs::recursive_directory_iterator entry(folder); entry != end; ++entry) {
    const std::string name = entry->path().filename();
    if (is_of_a_tool(name)) {
      entry.disable_recursion_pending();
      if (has_data_extension(name) && name.starts_with('_')) others.push_back(entry->path());
    } else if (!entry->is_directory() || entry->is_symlink()) {
      (has_data_extension(name) && !entry->is_directory() ? files : others).push_back(entry->path());
    }
  }
  if (files.size() == earlier) {
    throw InputError(
        folder + ": the folder has no .csv, .tsv, .jsonl, .json or .parquet file" +
        (others.empty() ? ""
                        : "; for its other files, give a pattern such as '" + (fs::path(folder) / "*").string() + "'"));
  }
  if (!others.empty())
    notes.push_back(first_and_more(others) + " left out of " + folder + "; to read such a file, name it");
}

std::vector<std::string> matches_of(const std::string& pattern) {
  glob_t found{};
  const std::unique_ptr<glob_t, decltype(&globfree)> owner(&found, globfree);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): it is unsafe only with GLOB_TILDE
  if (glob(pattern.c_str(), GLOB_NOSORT | GLOB_BRACE, nullptr, &found) != 0)
    throw InputError(pattern + ": no file matches this pattern");
  const std::span paths(found.gl_pathv, found.gl_pathc);
  return {paths.begin(), paths.end()};
}

void drop_repeats(std::vector<std::string>& files, std::vector<std::string>& notes) {
  std::set<std::pair<dev_t, ino_t>> seen;
  std::vector<std::string> repeats;
  std::erase_if(files, [&](const std::string& file) {
    struct stat status = {};
    if (stat(file == "-" ? "/dev/stdin" : file.c_str(), &status) != 0) return false;
    const bool is_new = seen.emplace(status.st_dev, status.st_ino).second;
    if (!is_new) repeats.push_back(file);
    return !is_new;
  });
  if (!repeats.empty()) notes.push_back(first_and_more(repeats) + " among the inputs twice, and read once");
}

// Among other files, one that a failed download has left would go unnoticed.
void note_empty_files(const std::vector<std::string>& files, std::vector<std::string>& notes) {
  std::vector<std::string> empty;
  for (const std::string& file : files) {
    std::error_code ignored;
    if (fs::file_size(file, ignored) == 0) empty.push_back(file);
  }
  if (files.size() > 1 && !empty.empty()) notes.push_back(first_and_more(empty) + " empty");
}

}  // namespace

std::optional<std::string> folder_that_holds(const std::vector<std::string>& given, const std::string& path) {
  if (!has_data_extension(path)) return std::nullopt;
  std::error_code ignored;
  const fs::path file = fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  for (const std::string& folder : given) {
    if (folder == "-" || !fs::is_directory(folder, ignored)) continue;
    const fs::path inside = file.lexically_relative(fs::canonical(folder, ignored));
    if (!inside.empty() && std::ranges::none_of(inside, is_of_a_tool)) return folder;  // That is true of "..".
  }
  return std::nullopt;
}

std::vector<std::string> find_input_files(const std::vector<std::string>& given, std::vector<std::string>& notes) try {
  std::vector<std::string> files;
  for (const std::string& item : given) {
    std::error_code ignored;
    const bool is_pattern = item.find_first_of("*?[{") != std::string::npos && !fs::exists(item, ignored);
    for (const std::string& path : is_pattern ? matches_of(item) : std::vector{item}) {
      if (path != "-" && fs::is_directory(path, ignored)) {
        add_folder(path, files, notes);
      } else {
        files.push_back(path);
      }
    }
  }
  std::ranges::sort(files);
  drop_repeats(files, notes);
  note_empty_files(files, notes);
  return files;
} catch (const fs::filesystem_error& error) {
  throw InputError((error.path1().empty() ? "a folder of the input" : error.path1().string()) + ": " +
                   error.code().message());
}

}  // namespace cellflow::detail
