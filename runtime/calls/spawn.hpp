#pragma once

#include <sys/types.h>

#include <array>
#include <cstddef>
#include <string>
#include <vector>

namespace cellflow::detail {

// A place in a file, where a child writes its id as one line of text before it becomes the program.
struct PidLine {
  static constexpr std::size_t size = 8;  // Linux has no id of more than seven digits.

  int file = -1;  // -1 if the id is written nowhere
  off_t offset = 0;
};

// Starts a program as the leader of a new process group, and returns its id. No shell is involved. `streams` become its
// standard input, output and error; where one is -1, it inherits that of this process.
//
// Throws OutOfResources, or else an Error that says why the program cannot be run.
pid_t spawn(const std::vector<std::string>& command, const std::array<int, 3>& streams, PidLine pid_line);

// Waits for a child to end, and frees its id.
void reap(pid_t child) noexcept;

// Returns whether spawn() would find a program with this name.
bool program_exists(const std::string& name);

}  // namespace cellflow::detail
