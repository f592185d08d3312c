#include "runtime/calls/worker_pool.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <thread>

#include "runtime/calls/process.hpp"
#include "runtime/expression/operators.hpp"
#include "runtime/records/json.hpp"
#include "runtime/records/text_fields.hpp"

namespace cellflow::detail {
namespace {

using Clock = std::chrono::steady_clock;

// Returns how much it wrote. A closed pipe takes all, and raises no SIGPIPE in the host.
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

class WorkerPool::Child {
 public:
  explicit Child(const std::vector<std::string>& command)
      : process_(command, input_.read_end.number(), output_.write_end.number(), -1) {
    input_.read_end = {};
    output_.write_end = {};
    fcntl(input_.write_end.number(), F_SETFL, O_NONBLOCK);
  }

  // Otherwise it has died while idle, or has said something unasked, which would be taken for the next answer.
  bool is_quiet() const noexcept {
    pollfd event{output_.read_end.number(), POLLIN, 0};
    return poll(&event, 1, 0) == 0;
  }

  std::string exchange(std::string_view request, const Watch& watch) {
    std::string answer;
    request.remove_prefix(write_some(input_.write_end, request));
    for (std::size_t searched = 0; answer.find('\n', searched) == std::string::npos;) {
      searched = answer.size();
      if (searched > longest_process_output) throw Error("answered with a line of more than 64 MiB");
      const int ended = process_.end_event().number();  // a child of its own may keep the pipe open
      std::array<pollfd, 3> events{{{output_.read_end.number(), POLLIN, 0},
                                    {request.empty() ? -1 : input_.write_end.number(), POLLOUT, 0},
                                    {ended, POLLIN, 0}}};
      watch.wait(events);
      if (events[1].revents != 0) request.remove_prefix(write_some(input_.write_end, request));
      if (events[0].revents != 0 ? output_.read_end.read_into(answer, searched == 0 ? 4096 : 65'536) == 0
                                 : events[2].revents != 0) {
        const std::string end = wait_until(Clock::now() + std::chrono::milliseconds(200));
        throw Error((end.empty() ? "ended" : end) + " without an answer");
      }
    }
    if (!request.empty()) throw Error("answered before it had read the request: " + shown(answer));
    if (answer.find('\n') + 1 != answer.size())
      throw Error("answered with more than one line: " + shown(answer) + "; print anything else to standard error");
    answer.pop_back();
    return answer;
  }

  void close_input() noexcept { input_.write_end = {}; }

  // As Process::finish(), or empty if it has not ended by then.
  std::string wait_until(Clock::time_point time) const {
    while (!process_.peek() && Clock::now() < time) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    return process_.peek().value_or("");
  }

 private:
  Pipe input_;
  Pipe output_;
  Process process_;
};

WorkerPool::WorkerPool(std::vector<std::string> command) : command_(std::move(command)) {}

WorkerPool::~WorkerPool() {
  const Clock::time_point end = Clock::now() + std::chrono::seconds(2);
  for (const auto& child : idle_) child->close_input();
  for (const auto& child : idle_) child->wait_until(end);
}

std::unique_ptr<WorkerPool::Child> WorkerPool::take() {
  for (;;) {
    std::unique_ptr<Child> child;
    {
      const std::lock_guard lock(mutex_);
      if (idle_.empty()) break;
      child = std::move(idle_.back());
      idle_.pop_back();
    }
    if (child->is_quiet()) return child;
  }
  return std::make_unique<Child>(command_);
}

Value WorkerPool::ask(const Value& request, const std::stop_token& stop) {
  std::string line;
  JsonWriter::exact(line).value(request);
  line += '\n';
  const Watch watch(stop);
  std::unique_ptr<Child> child = take();
  try {
    line = child->exchange(line, watch);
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
    idle_.push_back(std::move(child));
  }
  const Value* error = cel::is_map(answer) ? answer.as_map().find("$error") : nullptr;
  if (error != nullptr && !error->is_null())
    throw Error(cel::is_string(*error) ? std::string(error->as_string()) : error->to_json());
  return answer;
}

}  // namespace cellflow::detail
