// Each thread keeps a stack of what it is working for. The stack matters only when the code on that thread calls back
// into a Runtime, as a node does that runs another plan: the Runtime must then not wait for something that this very
// thread holds.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <memory>

namespace cellflow::detail {

class AsyncSemaphore;

// Stands for one Runtime among the layers that do not know its type. Only its address is used.
struct ThreadOwner {};

// The semaphores at which some work holds a permit, with those of the work that waits for it. If the work waited at
// one of them, it could wait for ever. The list is immutable, and copies share it.
//
// Each run() that waits for the work holds a part of some thread's stack as well, so those are counted here too.
class HeldPermits {
 public:
  HeldPermits with(std::shared_ptr<const AsyncSemaphore> semaphore) const;
  bool has(const AsyncSemaphore* semaphore) const noexcept;

  std::uint32_t waiting_runs() const noexcept { return waiting_runs_; }
  void add_waiting_run() noexcept { ++waiting_runs_; }

 private:
  struct Link {
    std::shared_ptr<const AsyncSemaphore> semaphore;
    std::shared_ptr<const Link> next;
  };

  std::shared_ptr<const Link> first_;
  std::uint32_t waiting_runs_ = 0;
};

// A pool or a run that a thread is working for. It is told when that thread is stuck in a long wait, so that it can
// put another thread to work meanwhile.
class StallHandler {
 public:
  virtual void thread_stalled() noexcept = 0;
  virtual void thread_returned() noexcept = 0;

 protected:
  ~StallHandler() = default;
};

// One entry in this thread's stack, for as long as the object lives.
class ThreadScope {
 public:
  struct Role {
    const ThreadOwner* owner = nullptr;    // the Runtime that this thread belongs to, or whose run it works on
    const HeldPermits* permits = nullptr;  // null means those of the scope around this one
    StallHandler* stall_handler = nullptr;
    bool in_run = false;
  };

  explicit ThreadScope(const Role& role) noexcept : role_(role), outer_(innermost()) { innermost() = this; }
  ThreadScope(const ThreadScope&) = delete;
  ThreadScope& operator=(const ThreadScope&) = delete;
  ~ThreadScope() { innermost() = outer_; }

  void report_stalls_to(StallHandler& handler) noexcept { role_.stall_handler = &handler; }

  // These answer for the calling thread, from all of its scopes.
  static bool any() noexcept { return innermost() != nullptr; }
  static HeldPermits held_permits() noexcept;
  static bool works_for(const ThreadOwner& owner) noexcept;
  static bool in_a_run_of(const ThreadOwner& owner) noexcept;

  // These tell every StallHandler among the calling thread's scopes.
  static void report_stall() noexcept;
  static void report_return() noexcept;

 private:
  static const ThreadScope*& innermost() noexcept {
    static thread_local const ThreadScope* scope = nullptr;
    return scope;
  }

  // Returns the innermost role that matches, or null.
  template <class Matches>
  static const Role* find(Matches matches) noexcept;

  Role role_;
  const ThreadScope* outer_;
};

// Calls `wait_until` with a time, once or twice. That must wait for some event until then, and return whether the event
// has happened. This returns the same, by the time `end`.
//
// A thread that works for a Runtime may be the only one that could do what it is waiting for. So after a short while
// it reports a stall. The delay keeps short waits from starting threads, and bounds how fast long waits can start them.
template <class WaitUntil>
bool wait_and_report_stall(WaitUntil wait_until, std::chrono::steady_clock::time_point end =
                                                     std::chrono::steady_clock::time_point::max()) noexcept {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds stall_after{10};
  if (!ThreadScope::any()) return wait_until(end);
  if (wait_until(std::min(end, Clock::now() + stall_after))) return true;
  if (Clock::now() >= end) return false;
  ThreadScope::report_stall();
  const bool happened = wait_until(end);
  ThreadScope::report_return();
  return happened;
}

}  // namespace cellflow::detail
