#include "runtime/cli/process_limits.hpp"

#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

namespace cellflow::detail {

Descriptor catch_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM}) sigaddset(&signals, signal);
  struct sigaction hangup = {};
  // Under nohup SIGHUP is ignored, and it must stay ignored.
  if (sigaction(SIGHUP, nullptr, &hangup) == 0 && hangup.sa_handler != SIG_IGN) sigaddset(&signals, SIGHUP);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return {signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK), "cannot watch for signals"};
}

int take_signal(const Descriptor& signals) noexcept {
  signalfd_siginfo signal{};
  return read(signals.number(), &signal, sizeof signal) > 0 ? static_cast<int>(signal.ssi_signo) : 0;
}

void make_room_for(std::size_t processes, std::size_t connections) noexcept {
  const rlim_t needed = 256 + (8 * processes) + (2 * connections);
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) != 0 || files.rlim_cur >= needed) return;
  files.rlim_cur = std::min(needed, files.rlim_max);
  setrlimit(RLIMIT_NOFILE, &files);
}

}  // namespace cellflow::detail
