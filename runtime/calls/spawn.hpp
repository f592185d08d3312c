#pragma once

#include <sys/types.h>

#include <array>
#include <cstddef>
#include <map>
#include <string>
#include <vector>

namespace cellflow::detail {

// A program, and what it is started with.
struct Command {
  const std::string& program() const noexcept { return words.front(); }

  std::vector<std::string> words;
  std::map<std::string, std::string> environment{};  // is added to that of this process
};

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
pid_t spawn(const Command& command, const std::array<int, 3>& streams, PidLine pid_line);

// Waits for a child to end, and frees its id.
void reap(pid_t child) noexcept;

// Returns whether spawn() would find a program with this name.
bool program_exists(const std::string& name);

}  // namespace cellflow::detail
