#include "runtime/cli/distinct_files.hpp"

#include <array>
#include <cellflow/error.hpp>
#include <filesystem>
#include <system_error>
#include <vector>

#include "trace/store/resolved_path.hpp"

namespace cellflow::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::array database_suffixes{"", "-wal", "-shm", "-journal", "-lock"};

struct FileUse {
  std::string role;
  std::string path;
  bool written;
};

// A path that cannot be resolved is returned unchanged. The error is reported later, when the file is opened.
std::string resolved(const std::string& path) {
  try {
    return resolved_path(path);
  } catch (const fs::filesystem_error&) {
    return path;
  }
}

bool are_the_same(const std::string& first, const std::string& second) {
  std::error_code ignored;
  if (fs::exists(first, ignored) || fs::exists(second, ignored))
    return fs::is_regular_file(first, ignored) && fs::equivalent(first, second, ignored);
  return resolved(first) == resolved(second);
}

}  // namespace

void check_not_the_database(const std::string& output, const std::string& database) {
  for (const char* suffix : database_suffixes) {
    if (are_the_same(output == "-" ? "/dev/stdout" : output, resolved(database) + suffix))
      throw Error("the output and the database are the same file, " + database + suffix + "; name another");
  }
}

void check_distinct_files(const RunFlags& flags, const WorkflowSpec& spec) {
  std::vector<FileUse> uses;
  const auto add = [&](const char* role, const std::string& path, bool written) {
    if (path.empty()) return;
    const char* const standard_stream = written ? "/dev/stdout" : "/dev/stdin";
    uses.push_back({.role = role, .path = path == "-" ? standard_stream : path, .written = written});
  };
  for (const std::string& file : flags.batch.input_files) add("the input", file, false);
  for (const std::string& file : spec.files)
    add(file == spec.files[0] ? "the workflow" : "a file of the workflow", file, false);
  for (const std::string& plugin : flags.flow.plugins) add("a plugin", plugin, false);
  if (!flags.database.empty()) {
    for (const char* suffix : database_suffixes) add("the database", resolved(flags.database) + suffix, true);
  }
  for (const Destination& destination : flags.batch.destinations)
    add(destination.result.empty() ? "the output" : "a result", destination.path, true);
  add("the rejects", flags.batch.rejects, true);
  add("the summary", flags.summary, true);

  for (auto use = uses.begin(); use != uses.end(); ++use) {
    if (!use->written) continue;
    for (auto earlier = uses.begin(); earlier != use; ++earlier) {
      if (are_the_same(earlier->path, use->path))
        throw Error(use->role + " and " + earlier->role + " are the same file, " + earlier->path + "; name another");
    }
  }
}

}  // namespace cellflow::detail
