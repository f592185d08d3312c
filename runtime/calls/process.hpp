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
  // Starts the program with the given descriptors as its standard streams. If `errors` is -1, the child inherits this
  // process's standard error. Throws Error if the program cannot be started.
  Process(const std::vector<std::string>& command, int input, int output, int errors);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  // Kills the process group, unless finish() has returned a result.
  ~Process();

  // Reaps the process if it has ended, and never waits. Returns nullopt while the process runs, an empty string if it
  // succeeded, and otherwise a description of how it ended.
  std::optional<std::string> finish();

  // Returns what finish() would, but does not reap the process, so the destructor still kills its group.
  std::optional<std::string> peek() const;

  // Returns a descriptor for poll() that becomes readable when the process ends. If the kernel does not support pidfds,
  // its number is -1, and the caller must check the process periodically.
  const Descriptor& end_event();

 private:
  std::optional<std::string> status(int options) const;

  pid_t pid_ = 0;
  std::optional<Descriptor> end_event_;
};

// Returns whether posix_spawnp() would find a program with this name.
bool program_exists(const std::string& name);

}  // namespace cellflow::detail
