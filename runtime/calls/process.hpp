#pragma once

#include <sys/types.h>

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "runtime/records/descriptor.hpp"

namespace cellflow::detail {

inline constexpr std::size_t longest_process_output = std::size_t{64} << 20U;

// A child process, in a process group of its own so that its children can be ended with it. No shell is involved.
//
// Threads: one at a time.
class Process {
 public:
  // An `errors` of -1 leaves it this process's standard error. Throws Error if it cannot start.
  Process(const std::vector<std::string>& command, int input, int output, int errors);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  // Kills the group, unless finish() has returned a result.
  ~Process();

  // Without waiting: nothing while it runs, an empty string after a success, or else how it ended.
  std::optional<std::string> finish();

  // The same as finish(), but its group is still killed in the end.
  std::optional<std::string> peek() const;

  // For poll(): readable once it has ended. If the kernel has no such thing it is -1, and one must look now and then.
  const Descriptor& end_event();

 private:
  std::optional<std::string> status(int options) const;

  pid_t pid_ = 0;
  std::optional<Descriptor> end_event_;
};

// Whether posix_spawnp() would find it.
bool program_exists(const std::string& name);

}  // namespace cellflow::detail
