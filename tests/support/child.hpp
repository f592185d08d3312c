// Real child processes, for what one process cannot show: kills, limits and peak memory.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <cstdio>
#include <optional>
#include <string>
#include <vector>

namespace support {

using Arguments = std::vector<std::string>;

// Something that this test program can do as a child. Define one at namespace scope.
struct Role {
  Role(const char* name, int (*main)(const Arguments&)) noexcept;

  const char* name;
  int (*main)(const Arguments&);
  const Role* next;
};

// The exit status, if this process was started for a role.
std::optional<int> run_child_role(int argc, char** argv);

class Child {
 public:
  Child(const Role& role, Arguments arguments);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() { kill(); }

  // The next line of its standard output, or nothing at the end.
  std::optional<std::string> read_line();

  // Its exit status, or 128 plus the signal that ended it.
  int wait();

  void kill();

 private:
  pid_t pid_ = 0;
  std::FILE* output_ = nullptr;
};

// From /proc/self/status, such as "VmRSS" or "VmHWM".
long memory_kib(const std::string& field);

// A number from the environment, with which a long check is made longer.
std::uint64_t setting(const char* name, std::uint64_t usual);

#ifdef CELLFLOW_SANITIZED
inline constexpr bool sanitized = true;
#else
inline constexpr bool sanitized = false;
#endif

}  // namespace support
