#include "runtime/calls/worker_pool.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cellflow/detail/json_writer.hpp>
#include <cellflow/error.hpp>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstddef>
#include <string_view>
#include <thread>
#include <utility>

#include "runtime/calls/process.hpp"
#include "runtime/expression/operators.hpp"
#include "runtime/records/descriptor.hpp"
#include "runtime/records/json.hpp"
#include "runtime/records/text_fields.hpp"

namespace cellflow::detail {
namespace {

using Clock = std::chrono::steady_clock;

// Returns the number of bytes written. If the pipe is closed, all the bytes count as written, and the host process
// receives no SIGPIPE.
std::size_t write_some(const Descriptor& pipe, std::string_view bytes) noexcept {
  sigset_t broken_pipe;
  sigset_t before;
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
  const ssize_t written = write(pipe.number(), bytes.data(), bytes.size());
  const bool closed = written < 0 && errno == EPIPE;
  const timespec no_wait{};
  if (closed) sigtimedwait(&broken_pipe, nullptr, &no_wait);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return closed ? bytes.size() : static_cast<std::size_t>(std::max<ssize_t>(written, 0));
}

}  // namespace

// One worker process, and the pipes to its standard input and output.
class WorkerPool::WorkerProcess {
 public:
  explicit WorkerProcess(const std::vector<std::string>& command)
      : process_(command, input_.read_end.number(), output_.write_end.number(), -1) {
    input_.read_end = {};
    output_.write_end = {};
    fcntl(input_.write_end.number(), F_SETFL, O_NONBLOCK);
  }

  // Returns false if the worker died while it was idle, or if it printed something without being asked. Such output
  // would be mistaken for the next answer.
  bool is_quiet() const noexcept {
    pollfd event{.fd = output_.read_end.number(), .events = POLLIN, .revents = 0};
    return poll(&event, 1, 0) == 0;
  }

  // Writes the request, and returns the one line that the worker answers, without its line feed. Throws Error.
  std::string exchange(std::string_view request, const Poller& poller) {
    std::string answer;
    request.remove_prefix(write_some(input_.write_end, request));
    std::size_t searched = 0;
    while (answer.find('\n', searched) == std::string::npos) {
      searched = answer.size();
      if (searched > longest_process_output) throw Error("answered with a line of more than 64 MiB");
      // The pipe alone does not show that the worker has ended, because a child of the worker may keep it open.
      const int end_event = process_.end_event().number();
      std::array<pollfd, 3> events{
          {{.fd = output_.read_end.number(), .events = POLLIN, .revents = 0},
           {.fd = request.empty() ? -1 : input_.write_end.number(), .events = POLLOUT, .revents = 0},
           {.fd = end_event, .events = POLLIN, .revents = 0}}};
      poller.wait(events);
      if (events[1].revents != 0) request.remove_prefix(write_some(input_.write_end, request));
      if (events[0].revents != 0) {
        const std::size_t size = output_.read_end.read_into(answer, searched == 0 ? 4096 : 65'536);
        if (size == 0) throw_no_answer();
      } else if (events[2].revents != 0) {
        throw_no_answer();
      }
    }
    if (!request.empty()) throw Error("answered before it had read the request: " + shown(answer));
    if (answer.find('\n') + 1 != answer.size())
      throw Error("answered with more than one line: " + shown(answer) + "; print anything else to standard error");
    answer.pop_back();
    return answer;
  }

  void close_input() noexcept { input_.write_end = {}; }

  // Waits until the worker ends or `time` comes. Returns how the worker failed, or an empty string if it succeeded or
  // is still running.
  std::string wait_until(Clock::time_point time) const {
    while (!process_.peek() && Clock::now() < time) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    return process_.peek().value_or("");
  }

 private:
  [[noreturn]] void throw_no_answer() const {
    const std::string end = wait_until(Clock::now() + std::chrono::milliseconds(200));
    throw Error((end.empty() ? "ended" : end) + " without an answer");
  }

  Pipe input_;
  Pipe output_;
  Process process_;
};

WorkerPool::WorkerPool(std::vector<std::string> command) : command_(std::move(command)) {}

WorkerPool::~WorkerPool() {
  const Clock::time_point end = Clock::now() + std::chrono::seconds(2);
  for (const auto& worker : idle_) worker->close_input();
  for (const auto& worker : idle_) worker->wait_until(end);
}

std::unique_ptr<WorkerPool::WorkerProcess> WorkerPool::take() {
  for (;;) {
    std::unique_ptr<WorkerProcess> worker;
    {
      const std::lock_guard lock(mutex_);
      if (idle_.empty()) break;
      worker = std::move(idle_.back());
      idle_.pop_back();
    }
    if (worker->is_quiet()) return worker;
  }
  return std::make_unique<WorkerProcess>(command_);
}

Value WorkerPool::ask(const Value& request, const std::stop_token& stop) {
  std::string line;
  JsonWriter::exact(line).value(request);
  line += '\n';
  const Poller poller(stop);
  std::unique_ptr<WorkerProcess> worker = take();
  try {
    line = worker->exchange(line, poller);
  } catch (const Error& error) {
    throw Error("the worker " + command_[0] + ' ' + error.what());
  }
  Value answer;
  try {
    answer = parse_json(line);
  } catch (const Error& error) {
    throw Error("the worker " + command_[0] + " answered " + shown(line) + ": " + error.what());
  }
  {
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(worker));
  }
  const Value* error = cel::is_map(answer) ? answer.as_map().find("$error") : nullptr;
  if (error != nullptr && !error->is_null())
    throw Error(cel::is_string(*error) ? std::string(error->as_string()) : error->to_json());
  return answer;
}

}  // namespace cellflow::detail
