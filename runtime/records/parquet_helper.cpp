#include "runtime/records/parquet_helper.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cellflow/error.hpp>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "runtime/records/output_text.hpp"
#include "runtime/records/packed_values.hpp"
#include "runtime/records/sibling_program.hpp"

namespace cellflow::detail {
namespace {

// `descriptors` holds pairs of one of this process and the number that it has in the helper.
pid_t start_helper(const std::vector<std::pair<int, int>>& descriptors) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const auto& [own, given] : descriptors) posix_spawn_file_actions_adddup2(&actions, own, given);
  std::string program = sibling_program("cellflow-parquet");
  const std::array<char*, 2> arguments{program.data(), nullptr};
  pid_t process = 0;
  const int error = posix_spawnp(&process, program.c_str(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error == ENOENT) {
    throw Error(
        "Parquet needs the program cellflow-parquet, which is built only where Apache Arrow is found. With micromamba "
        "on the PATH, ./dev build fetches Arrow and builds it; docs/building.md has other ways");
  }
  if (error != 0) throw_system_error("cannot start " + program, error);
  return process;
}

}  // namespace

// Requests go through a socket, since writing to that raises no signal if the helper has ended.
ParquetHelper::ParquetHelper(const Descriptor* rows) {
  std::array<int, 2> sockets{-1, -1};
  socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data());
  requests_ = {sockets[0], "cannot make a socket"};
  const Descriptor helpers_end(sockets[1], {});
  Pipe answers;
  fcntl(answers.read_end.number(), F_SETPIPE_SZ, 1 << 20);  // Where this is refused, the pipe is only slower.
  std::vector<std::pair<int, int>> descriptors{{helpers_end.number(), STDIN_FILENO},
                                               {answers.write_end.number(), STDOUT_FILENO}};
  if (rows != nullptr) descriptors.emplace_back(rows->number(), 3);
  process_ = start_helper(descriptors);
  answers_ = std::move(answers.read_end);
}

ParquetHelper::~ParquetHelper() {
  if (process_ == 0) return;
  kill(process_, SIGKILL);
  while (waitpid(process_, nullptr, 0) < 0) {
    if (errno != EINTR) break;
  }
}

void ParquetHelper::throw_ended() {
  int status = 0;
  if (process_ != 0) waitpid(std::exchange(process_, 0), &status, 0);
  throw Error(WIFSIGNALED(status) ? "cellflow-parquet was ended by signal " + std::to_string(WTERMSIG(status))
                                  : "cellflow-parquet has ended with status " + std::to_string(WEXITSTATUS(status)));
}

void ParquetHelper::ask(const List& request) {
  std::string bytes(sizeof(HelperMessage), '\0');
  for (const Value& part : request) bytes += packed(part);
  put_raw(bytes.data(), HelperMessage{.size = bytes.size() - sizeof(HelperMessage), .kind = HelperMessage::Kind::data});
  for (std::string_view rest = bytes; !rest.empty();) {
    const ssize_t sent = send(requests_.number(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) throw_ended();
    if (sent > 0) rest.remove_prefix(static_cast<std::size_t>(sent));
  }
}

void ParquetHelper::read_exactly(std::string& out, std::size_t size, const std::stop_token& stop) {
  out.clear();
  while (out.size() < size) {
    pollfd event{.fd = answers_.number(), .events = POLLIN, .revents = 0};
    if (poll(&event, 1, 0) != 1) Poller(stop).wait(answers_, POLLIN);
    if (answers_.read_into(out, size - out.size()) == 0) throw_ended();
  }
}

bool ParquetHelper::receive(std::string& piece, const std::stop_token& stop) {
  read_exactly(piece, sizeof(HelperMessage), stop);
  const auto message = PackedReader(piece).raw<HelperMessage>();
  read_exactly(piece, message.size, stop);
  if (message.kind == HelperMessage::Kind::error) throw Error(piece);
  return message.kind == HelperMessage::Kind::data;
}

}  // namespace cellflow::detail
