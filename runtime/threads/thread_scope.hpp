// What the code on a thread is a part of. It matters only when that code calls back into a Runtime, as a node does
// that runs another plan.
#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <utility>

namespace cellflow::detail {

class Engine;
class AsyncSemaphore;

// The places at AsyncSemaphores that some work, and the work that waits for it, holds. Waiting for one of those would
// never end.
class HeldPermits {
 public:
  HeldPermits with(std::shared_ptr<const AsyncSemaphore> gate) const;
  bool has(const AsyncSemaphore* gate) const noexcept;
  bool empty() const noexcept { return first_ == nullptr; }

 private:
  struct Link {
    std::shared_ptr<const AsyncSemaphore> gate;
    std::shared_ptr<const Link> next;
  };

  std::shared_ptr<const Link> first_;
};

// Something whose work a thread is doing, and that can find another thread while this one is stuck.
class StallHandler {
 public:
  virtual void thread_stalled() noexcept = 0;
  virtual void thread_returned() noexcept = 0;

 protected:
  ~StallHandler() = default;
};

// One entry in this thread's stack of duties, for as long as it lives.
class ThreadScope {
 public:
  struct Terms {
    const Engine* engine = nullptr;         // whose thread this is, or whose run it works on
    const HeldPermits* holdings = nullptr;  // null means those of the duty before
    StallHandler* cover = nullptr;
    bool in_run = false;
    bool in_arena = false;
  };

  explicit ThreadScope(const Terms& terms) noexcept : terms_(terms), outer_(std::exchange(innermost(), this)) {}
  ThreadScope(const ThreadScope&) = delete;
  ThreadScope& operator=(const ThreadScope&) = delete;
  ~ThreadScope() { innermost() = outer_; }

  static bool any() noexcept { return innermost() != nullptr; }
  static HeldPermits holdings() noexcept;
  static bool serves(const Engine& engine) noexcept;
  static bool in_a_run_of(const Engine& engine) noexcept;
  static bool in_arena_of(const Engine& engine) noexcept;
  static void tell_covers(void (StallHandler::*news)() noexcept) noexcept;

 private:
  static const ThreadScope*& innermost() noexcept {
    static thread_local const ThreadScope* duty = nullptr;
    return duty;
  }

  template <class Matches>
  static const Terms* find(Matches matches) noexcept;

  Terms terms_;
  const ThreadScope* outer_;
};

// Waits for `ready`, and returns it. A thread on duty may be the only one that could do what it waits for, so after a
// while it asks for cover. The delay keeps short waits from starting threads, and bounds how fast long ones can.
template <class Ready>
bool wait_with_cover(
    std::unique_lock<std::mutex>& lock, std::condition_variable& changed, Ready ready,
    std::chrono::steady_clock::time_point end = std::chrono::steady_clock::time_point::max()) noexcept {
  constexpr std::chrono::milliseconds patience{10};
  const auto wait_until = [&](std::chrono::steady_clock::time_point time) {
    if (time != std::chrono::steady_clock::time_point::max()) return changed.wait_until(lock, time, ready);
    changed.wait(lock, ready);
    return true;
  };
  const auto tell = [&](void (StallHandler::*news)() noexcept) {
    lock.unlock();
    ThreadScope::tell_covers(news);
    lock.lock();
  };
  if (!ThreadScope::any()) return wait_until(end);
  while (!ready() && !wait_until(std::min(end, std::chrono::steady_clock::now() + patience))) {
    if (std::chrono::steady_clock::now() >= end) return false;
    tell(&StallHandler::thread_stalled);
    wait_until(end);
    tell(&StallHandler::thread_returned);
  }
  return true;
}

}  // namespace cellflow::detail
