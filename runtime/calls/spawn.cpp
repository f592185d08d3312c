// posix_spawn() cannot have the child record its own id. If the parent recorded it afterwards, a SIGKILL in between
// would leave a program running that the Guardian does not know of. So this file calls clone() as posix_spawn() does.
#include "runtime/calls/spawn.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cellflow/error.hpp>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string_view>
#include <utility>

#include "runtime/records/descriptor.hpp"
#include "runtime/text/text_fields.hpp"

// The sanitizers replace clone() by a version that takes every call for a fork. They leave this other name alone.
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming): glibc's name
extern "C" int __clone(int (*function)(void*), void* stack, int flags, void* argument, ...);

namespace cellflow::detail {
namespace {

std::string search_path(const Command& command) {
  if (const auto own = command.environment.find("PATH"); own != command.environment.end()) return own->second;
  const char* path = std::getenv("PATH");  // NOLINT(concurrency-mt-unsafe): as safe as starting the program is
  return path != nullptr ? path : "/bin:/usr/bin";
}

bool is_program(const std::string& path) noexcept {
  struct stat status = {};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && access(path.c_str(), X_OK) == 0;
}

// Returns the path of the program, or an empty string if no folder of PATH has it.
std::string find_program(const Command& command) {
  const std::string& name = command.program();
  if (name.find('/') != std::string::npos) return name;
  std::istringstream folders(search_path(command));
  for (std::string folder; std::getline(folders, folder, ':');) {
    std::string path = (folder.empty() ? "." : folder) + '/' + name;
    if (is_program(path)) return path;
  }
  return "";
}

// Each thread caches its last lookup, much as a shell does, because trying each folder of PATH costs a tenth of the
// time that a short program takes.
std::string& cached_program_path(const Command& command) {
  static thread_local std::string key;
  static thread_local std::string path;
  if (std::string wanted = command.program() + '\0' + search_path(command); wanted != key) {
    path = find_program(command);
    key = std::move(wanted);
  }
  return path;
}

// What the parent and the child share. The parent's thread is suspended until the child has become the program, or has
// set `error` and ended.
struct ChildSetup {
  const char* path;
  char* const* arguments;
  char* const* environment;
  std::array<int, 3> streams;
  PidLine pid_line;
  int error = 0;
};

// The child runs in the parent's memory. So the functions that it calls make raw system calls, and nothing else.

void write_own_id(const PidLine& line) noexcept {
  std::array<char, PidLine::size> text{};
  long id = syscall(SYS_getpid);
  text.back() = '\n';
  for (std::size_t i = text.size() - 1; i != 0; --i) {
    text[i - 1] = id != 0 ? static_cast<char>('0' + (id % 10)) : ' ';
    id /= 10;
  }
  syscall(SYS_pwrite64, line.file, text.data(), text.size(), line.offset);
}

bool take_streams(std::array<int, 3> streams) noexcept {
  // If the host has closed one of its own standard streams, a new descriptor can have that number.
  for (int& stream : streams) {
    if (stream < 0 || stream > STDERR_FILENO) continue;
    stream = static_cast<int>(syscall(SYS_fcntl, stream, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    if (stream < 0) return false;
  }
  for (std::size_t number = 0; number < streams.size(); ++number) {
    if (streams[number] >= 0 && syscall(SYS_dup3, streams[number], number, 0) < 0) return false;
  }
  return true;
}

void reset_signals() noexcept {
  // The host may ignore these two for its own reasons. The kernel's form of the default action is all zeros.
  const std::array<std::uint64_t, 4> default_action{};
  for (const int signal : {SIGPIPE, SIGXFSZ})
    syscall(SYS_rt_sigaction, signal, default_action.data(), nullptr, sizeof(std::uint64_t));
  // A signal that has come so far was meant for the parent's group, and must not run the parent's handler here.
  const std::uint64_t all = UINT64_MAX;
  const timespec no_wait{};
  while (syscall(SYS_rt_sigtimedwait, &all, nullptr, &no_wait, sizeof all) > 0) {
  }
  syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &all, nullptr, sizeof all);
}

// It does not return if it succeeds, which the sanitizers' records of the parent's thread must not be told of.
__attribute__((no_sanitize("address", "thread"))) int become_program(void* shared) noexcept {
  ChildSetup& setup = *static_cast<ChildSetup*>(shared);
  syscall(SYS_setpgid, 0, 0);
  if (setup.pid_line.file >= 0) write_own_id(setup.pid_line);
  if (take_streams(setup.streams)) {
    reset_signals();
    syscall(SYS_execve, setup.path, setup.arguments, setup.environment);
  }
  setup.error = errno;
  return EXIT_FAILURE;
}

// Returns the child's id, or sets the setup's error.
pid_t start_child(ChildSetup& setup) noexcept {
  constexpr std::size_t stack_size = std::size_t{32} * 1024;
  alignas(16) std::array<char, stack_size> stack;  // NOLINT(cppcoreguidelines-pro-type-member-init): never read here
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  setup.error = 0;
  const pid_t child = __clone(become_program, stack.data() + stack.size(), CLONE_VM | CLONE_VFORK | SIGCHLD, &setup);
  if (child < 0) setup.error = errno;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (child > 0 && setup.error != 0) reap(child);
  return child;
}

// The system's own message misleads for a script that is there, but whose first line is wrong.
[[noreturn]] void throw_cannot_run(const std::string& name, const std::string& path, int error) {
  const std::string what = "cannot run " + shown(name);
  if (error == ENOEXEC) throw Error(what + ": it is no program for this machine, nor a script that starts with #!");
  std::array<char, 256> start{};
  if (error == ENOENT) std::ifstream(path).getline(start.data(), start.size());
  const std::string_view line = start.data();
  if (!line.starts_with("#!")) throw_system_error(what, error);
  if (line.ends_with('\r')) throw Error(what + ": the script has Windows line ends (CRLF); save it with LF");
  throw Error(what + ": the interpreter of its first line, " + shown(line) + ", is not there");
}

// Returns the list of pointers that execve() takes. They point into `texts`.
std::vector<char*> pointers_to(const std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): it is only read
  for (const std::string& text : texts) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

// Returns each variable of the program's environment as "name=value", or nothing if it adds none to this process's.
std::vector<std::string> whole_environment(const Command& command) {
  std::vector<std::string> variables;
  if (command.environment.empty()) return variables;
  for (char* const* entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string variable = *entry;
    if (!command.environment.contains(variable.substr(0, variable.find('=')))) variables.push_back(variable);
  }
  for (const auto& [name, value] : command.environment) {
    if (value.find('\0') != std::string::npos) throw Error("env." + name + " cannot hold a NUL character");
    variables.emplace_back(name).append("=").append(value);
  }
  return variables;
}

}  // namespace

pid_t spawn(const Command& command, const std::array<int, 3>& streams, PidLine pid_line) {
  for (const std::string& word : command.words) {
    if (word.find('\0') != std::string::npos)
      throw Error("an argument cannot hold a NUL character, as " + shown(word) + " does");
  }
  const std::vector<char*> arguments = pointers_to(command.words);
  const std::vector<std::string> variables = whole_environment(command);
  const std::vector<char*> environment = pointers_to(variables);

  std::string& path = cached_program_path(command);
  for (;;) {
    ChildSetup setup{.path = path.c_str(),
                     .arguments = arguments.data(),
                     .environment = variables.empty() ? environ : environment.data(),
                     .streams = streams,
                     .pid_line = pid_line};
    const pid_t child = start_child(setup);
    if (setup.error == 0) return child;
    std::string found_now = find_program(command);
    if (found_now == path) throw_cannot_run(command.program(), path, setup.error);
    path = std::move(found_now);
  }
}

void reap(pid_t child) noexcept {
  while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
    // A signal interrupted the wait, so wait again.
  }
}

bool program_exists(const std::string& name) { return is_program(find_program({.words = {name}})); }

}  // namespace cellflow::detail
