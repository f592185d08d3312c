#include "support/child.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <fstream>
#include <stdexcept>
#include <string_view>
#include <utility>

namespace support {
namespace {

const Role*& roles() noexcept {
  static const Role* first = nullptr;
  return first;
}

}  // namespace

Role::Role(const char* role_name, int (*role_main)(const Arguments&)) noexcept
    : name(role_name), main(role_main), next(std::exchange(roles(), this)) {}

std::optional<int> run_child_role(int argc, char** argv) {
  if (argc < 3 || std::string_view(argv[1]) != "--role") return std::nullopt;
  for (const Role* role = roles(); role != nullptr; role = role->next) {
    if (std::string_view(argv[2]) == role->name) return role->main({argv + 3, argv + argc});
  }
  return 127;
}

Child::Child(const Role& role, Arguments arguments) {
  arguments.insert(arguments.begin(), {"/proc/self/exe", "--role", role.name});
  std::vector<char*> argv;
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);

  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::runtime_error("cannot make a pipe");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  const int error = posix_spawn(&pid_, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  output_ = fdopen(ends[0], "r");
  if (error != 0) throw std::runtime_error("cannot start a child");
}

std::optional<std::string> Child::read_line() {
  std::string line;
  for (int letter = 0; (letter = std::fgetc(output_)) != '\n'; line += static_cast<char>(letter)) {
    if (letter == EOF) return std::nullopt;
  }
  return line;
}

int Child::wait() {
  int status = 0;
  waitpid(std::exchange(pid_, 0), &status, 0);
  std::fclose(output_);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void Child::kill() {
  if (pid_ == 0) return;
  ::kill(pid_, SIGKILL);
  wait();
}

std::uint64_t setting(const char* name, std::uint64_t usual) {
  const char* given = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): no test changes the environment
  return given != nullptr ? std::stoull(given) : usual;
}

long memory_kib(const std::string& field) {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(field + ':')) return std::stol(line.substr(field.size() + 1));
  }
  throw std::runtime_error("the kernel does not report " + field);
}

}  // namespace support
