#pragma once

#include <atomic>
#include <csignal>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

#include "runtime/threads/process_mark.hpp"

namespace cellflow::detail {

// Threads that run users' code. Each has the signal mask of the thread that made the ThreadGroup, whichever thread
// starts it. So a signal that the host blocks before it makes its Runtime is blocked on all of them.
//
// Threads: any number.
class ThreadGroup {
 public:
  // `name` is what debuggers show for the threads. It must be a literal of at most 15 letters.
  explicit ThreadGroup(const char* name) noexcept;
  ThreadGroup(const ThreadGroup&) = delete;
  ThreadGroup& operator=(const ThreadGroup&) = delete;
  ~ThreadGroup() { join(); }

  // Both throw std::system_error if the system has no thread to give. The second does nothing if a thread has started.
  void start(std::function<void()> work);
  void start_first(std::function<void()> work);

  // Waits for every thread, also those that are started meanwhile.
  void join() noexcept;

  // Is set by the first start().
  const ProcessMark& started() const noexcept { return started_; }

 private:
  struct Member {
    std::thread thread;
    std::atomic<bool> finished{false};
  };

  void start_while_locked(std::function<void()> work);

  const char* name_;
  sigset_t mask_{};
  ProcessMark started_;
  std::mutex mutex_;
  std::list<Member> members_;
};

}  // namespace cellflow::detail
