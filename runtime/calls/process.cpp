#include "runtime/calls/process.hpp"

#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cellflow/error.hpp>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <sstream>
#include <utility>

#include "runtime/records/text_fields.hpp"

namespace cellflow::detail {

namespace {

std::string search_path() {
  const char* path = std::getenv("PATH");  // NOLINT(concurrency-mt-unsafe): as safe as starting the program is
  return path != nullptr ? path : "/bin:/usr/bin";
}

// Returns the path of the program, or an empty string if it is not found.
std::string find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) return access(name.c_str(), X_OK) == 0 ? name : "";
  std::istringstream folders(search_path());
  for (std::string folder; std::getline(folders, folder, ':');) {
    std::string path = (folder.empty() ? "." : folder) + '/' + name;
    if (access(path.c_str(), X_OK) == 0) return path;
  }
  return "";
}

// Each thread caches its last lookup, much as a shell does, because trying each folder of PATH costs a tenth of the
// time that a short program takes.
const std::string& cached_program_path(const std::string& name) {
  static thread_local std::string key;
  static thread_local std::string path;
  if (std::string wanted = name + '\0' + search_path(); wanted != key) {
    path = find_program(name);
    key = std::move(wanted);
  }
  return path;
}

// Returns the signals that a child resets to their default action. The host process may ignore SIGPIPE and SIGXFSZ for
// its own reasons, and a child should not inherit that. The set also has every signal that the host does not ignore,
// which saves posix_spawn() one system call for each.
sigset_t signals_to_reset() noexcept {
  sigset_t signals;
  sigemptyset(&signals);
  for (int signal = 1; signal < NSIG; ++signal) {
    struct sigaction action = {};
    const bool ignored = sigaction(signal, nullptr, &action) != 0 || action.sa_handler == SIG_IGN;
    if (!ignored || signal == SIGPIPE || signal == SIGXFSZ) sigaddset(&signals, signal);
  }
  return signals;
}

}  // namespace

Process::Process(const std::vector<std::string>& command, int input, int output, int errors) {
  std::vector<char*> arguments;
  for (const std::string& argument : command) {
    if (argument.find('\0') != std::string::npos)
      throw Error("an argument cannot hold a NUL character, as " + shown(argument) + " does");
    arguments.push_back(
        const_cast<char*>(argument.c_str()));  // NOLINT(cppcoreguidelines-pro-type-const-cast): only read
  }
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  int error = posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
  if (error == 0) error = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  if (error == 0 && errors >= 0) error = posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  static const sigset_t to_reset = signals_to_reset();
  posix_spawnattr_setsigdefault(&attributes, &to_reset);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  const std::string& cached_path = cached_program_path(command[0]);
  if (error == 0) {
    // If the cached path is missing or no longer works, posix_spawnp() searches PATH again.
    const bool started = !cached_path.empty() &&
                         posix_spawn(&pid_, cached_path.c_str(), &actions, &attributes, arguments.data(), environ) == 0;
    if (!started) error = posix_spawnp(&pid_, arguments[0], &actions, &attributes, arguments.data(), environ);
  }
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw_system_error("cannot run " + shown(command[0]), error);
}

// The signals cannot reach an unrelated process, because the child's pid is not reused until the child is reaped.
Process::~Process() {
  if (pid_ == 0) return;
  kill(-pid_, SIGKILL);
  kill(pid_, SIGKILL);
  while (waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
    // A signal interrupted the wait, so wait again.
  }
}

std::optional<std::string> Process::status(int options) const {
  siginfo_t info{};
  if (waitid(P_PID, static_cast<id_t>(pid_), &info, WEXITED | WNOHANG | options) != 0)
    return "ended, but something else has taken its status";
  if (info.si_pid == 0) return std::nullopt;
  if (info.si_code == CLD_EXITED)
    return info.si_status == 0 ? "" : "exited with status " + std::to_string(info.si_status);
  const char* name = sigabbrev_np(info.si_status);
  return "was killed by " + (name != nullptr ? "SIG" + std::string(name) : "signal " + std::to_string(info.si_status));
}

std::optional<std::string> Process::peek() const { return status(WNOWAIT); }

std::optional<std::string> Process::finish() {
  std::optional<std::string> result = status(0);
  if (result) pid_ = 0;
  return result;
}

const Descriptor& Process::end_event() {
  if (end_event_) return *end_event_;
  const auto number = static_cast<int>(syscall(SYS_pidfd_open, pid_, 0));
  return end_event_.emplace(number < 0 ? Descriptor() : Descriptor(number, {}));
}

bool program_exists(const std::string& name) { return !find_program(name).empty(); }

}  // namespace cellflow::detail
