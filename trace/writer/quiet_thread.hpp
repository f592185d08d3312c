#pragma once

#include <pthread.h>

#include <csignal>
#include <thread>
#include <utility>

namespace cellflow::detail {

// Starts a thread with the signals in `blocked` blocked.
template <class Work>
std::thread start_thread(const char* name, const sigset_t& blocked, Work work) {
  struct Mask {
    sigset_t before;
    ~Mask() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
  } mask{};
  pthread_sigmask(SIG_SETMASK, &blocked, &mask.before);
  return std::thread([name, work = std::move(work)] {
    pthread_setname_np(pthread_self(), name);
    work();
  });
}

// Starts a thread that receives none of the host program's signals. On this thread, a write past the file-size limit
// returns an error, rather than raising a SIGXFSZ that ends the process. Fault signals stay unblocked, so the host's
// crash handlers still run.
template <class Work>
std::thread start_quiet_thread(const char* name, Work work) {
  sigset_t blocked;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGPROF}) sigdelset(&blocked, fault);
  return start_thread(name, blocked, std::move(work));
}

}  // namespace cellflow::detail
