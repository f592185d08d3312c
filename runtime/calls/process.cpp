#include "runtime/calls/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstring>
#include <utility>

namespace cellflow::detail {
namespace {

using Event = EventLoop::Watch::Event;

// No descriptor tells that a process has been stopped, so each is checked this often.
constexpr std::chrono::milliseconds longest_check_interval{250};

constexpr std::chrono::seconds grace_after_sigterm{1};

int first_reserved() noexcept {
  constexpr int reserved = 20;
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) != 0) return INT_MAX;
  return static_cast<int>(std::min<rlim_t>(files.rlim_cur, INT_MAX)) - reserved;
}

std::string describe_end(const siginfo_t& info) {
  if (info.si_code == CLD_EXITED)
    return info.si_status == 0 ? "" : "exited with status " + std::to_string(info.si_status);
  const char* name = sigabbrev_np(info.si_status);
  return "was killed by " + (name != nullptr ? "SIG" + std::string(name) : "signal " + std::to_string(info.si_status));
}

CallEvents hiding_secrets(const CallEvents& events, const std::shared_ptr<const Secrets>& secrets) {
  CallEvents hiding = events;
  hiding.note = [note = events.note, secrets](const std::string& text) { note(secrets->hidden_in_message(text)); };
  hiding.fault = [report = events.fault, secrets](const CallFault& fault) {
    report({.message = secrets->hidden_in_message(fault.message), .distrusted_source = fault.distrusted_source});
  };
  return hiding;
}

}  // namespace

ProcessHost::ProcessHost(const CallEvents& given, std::shared_ptr<const Secrets> known)
    : secrets(std::move(known)), events(hiding_secrets(given, secrets)), first_reserved_descriptor(first_reserved()) {}

std::string shortage_note(const OutOfResources& cause) {
  return std::string("fewer programs run at once than concurrency allows, for lack of resources (") + cause.what() +
         "); ulimit -a shows the limits";
}

void Process::Stream::close() noexcept {
  watch.reset();
  end = {};
}

Process::Process(ProcessHost& host, const Command& command, const Descriptor& input, Role role, bool may_use_reserve)
    : host_(host), role_(role), guarded_(std::in_place, host.guardian), check_interval_(longest_check_interval) {
  Pipe output;
  std::optional<Pipe> errors;
  if (role == Role::program || !host.secrets->empty()) errors.emplace();
  if (role == Role::worker_in_order)
    fcntl(output.write_end.number(), F_SETFL, O_DIRECT);  // This puts the pipe in packet mode.
  // The system always gives the lowest number that is free.
  const int last_taken = (errors ? errors->write_end : output.write_end).number();
  if (last_taken >= host.first_reserved_descriptor && !may_use_reserve)
    throw_system_error("cannot make a pipe", EMFILE);
  pid_ = spawn(command, {input.number(), output.write_end.number(), errors ? errors->write_end.number() : -1},
               guarded_->line());
  output_.end = std::move(output.read_end);
  if (errors) errors_.end = std::move(errors->read_end);
}

void Process::listen(Listener& listener) {
  listener_ = &listener;
  for (Stream* stream : {&output_, &errors_}) {
    if (stream->end.number() < 0) continue;
    stream->watch.emplace(host_.loop, stream->end.number(), Event::readable, [this, stream] {
      read_from(*stream);
      if (stream->end.number() < 0 && has_closed_output()) check();
    });
  }
  // The pipe alone does not show that a worker has ended, because a child of the worker may keep it open.
  if (role_ != Role::program) watch_for_end();
  check_later();
}

void Process::read_from(Stream& stream) {
  std::array<char, 65'536> buffer;  // NOLINT(cppcoreguidelines-pro-type-member-init): read() fills it
  const ssize_t size = ::read(stream.end.number(), buffer.data(), buffer.size());
  if (size < 0 && errno == EINTR) return;
  if (size <= 0) stream.close();
  if (size <= 0 || is_terminating_) return;
  const std::string_view bytes(buffer.data(), static_cast<std::size_t>(size));
  if (&stream == &output_) {
    listener_->take_output(bytes);
  } else {
    listener_->take_errors(bytes);
  }
}

// The number of reads is limited, because a child of the process may still be writing.
void Process::read_what_is_left() {
  for (Stream* stream : {&output_, &errors_}) {
    for (int reads = 0; reads < 32 && stream->end.number() >= 0; ++reads) {
      pollfd event{.fd = stream->end.number(), .events = POLLIN, .revents = 0};
      if (poll(&event, 1, 0) <= 0) break;
      read_from(*stream);
    }
  }
}

// Where the kernel has no pidfds, or descriptors are short, the checks take their place. They then start at once.
void Process::watch_for_end() {
  if (end_ || std::exchange(watches_end_, true)) return;
  const auto number = static_cast<int>(syscall(SYS_pidfd_open, pid_, 0));
  Descriptor event = number < 0 ? Descriptor() : Descriptor(number, {});
  if (number < 0 || number >= host_.first_reserved_descriptor) {
    check_interval_ = std::chrono::milliseconds(1);
    check_later();
    return;
  }
  end_event_.end = std::move(event);
  end_event_.watch.emplace(host_.loop, end_event_.end.number(), Event::readable, [this] { check(); });
}

// The process is not reaped here, so that its id cannot go to another process while signals may be sent to it.
void Process::read_status() {
  siginfo_t info{};
  if (waitid(P_PID, static_cast<id_t>(pid_), &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT) != 0) {
    end_ = "ended, but something else has taken its status";
  } else if (info.si_pid != 0 && (info.si_code == CLD_STOPPED || info.si_code == CLD_TRAPPED)) {
    wants_terminal_ = info.si_status == SIGTTIN || info.si_status == SIGTTOU;
  } else if (info.si_pid != 0) {
    end_ = describe_end(info);
  }
}

void Process::check() {
  if (pid_ == 0) return;
  if (!end_) read_status();
  if (end_) {
    end_event_.close();
    next_check_.reset();
    read_what_is_left();
  } else if (has_closed_output()) {
    watch_for_end();
  }
  if (pid_ != 0) listener_->note_change();
}

void Process::check_later() {
  next_check_.emplace(host_.loop, check_interval_, [this] {
    check_interval_ = std::min(2 * check_interval_, longest_check_interval);
    check_later();
    check();
  });
}

// The process itself is signalled too, if it has left its group.
void Process::signal_group(int signal) const noexcept {
  kill(-pid_, signal);
  if (getpgid(pid_) != pid_) kill(pid_, signal);
}

// While a pipe is open, a child of the process may still be cleaning up.
bool Process::is_gone() const noexcept {
  return is_terminating_ && end_ && (was_killed_ || (has_closed_output() && errors_.end.number() < 0));
}

void Process::terminate() {
  if (std::exchange(is_terminating_, true)) return;
  signal_group(SIGTERM);
  signal_group(SIGCONT);  // A stopped process would not act on SIGTERM.
  watch_for_end();
  check_interval_ = std::chrono::milliseconds(1);
  check_later();
  end_of_grace_.emplace(host_.loop, grace_after_sigterm, [this] {
    signal_group(SIGKILL);
    was_killed_ = true;
    check();
  });
}

void Process::close(bool kills_group) noexcept {
  if (pid_ == 0) return;
  if (kills_group) signal_group(SIGKILL);
  for (Stream* stream : {&output_, &errors_, &end_event_}) stream->close();
  next_check_.reset();
  end_of_grace_.reset();
  guarded_.reset();
  reap(std::exchange(pid_, 0));
}

}  // namespace cellflow::detail
