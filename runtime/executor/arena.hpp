// All that the executor asks of oneTBB's scheduler.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>

#include "runtime/threads/process_mark.hpp"

namespace cellflow::detail {

// A oneTBB arena. One of its slots is for a thread of the Runtime's own, and the others are for oneTBB's workers.
// No `work` that is given to it may throw.
//
// Threads: any number, where nothing else is said.
class Arena {
 public:
  // `threads` is as for threads_in_force().
  explicit Arena(std::size_t threads);
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena();

  std::size_t threads() const noexcept { return threads_; }

  // Calls `work` on this thread, in the slot that is kept for it. Only one thread may be inside this function.
  void enter(const std::function<void()>& work);

  // Each of these has some thread in the arena call `work` later, or else throws std::bad_alloc. spawn() is only for a
  // thread that is in the arena: it keeps the work in its own deque, from which idle threads steal.
  void spawn(std::function<void()> work);
  void enqueue(std::function<void()> work);

  // Is for the thread inside enter(). It runs spawned and enqueued work, until all spawned work has finished.
  void help_with_spawned() noexcept;

  // Returns once all work has finished, and runs it on this thread if no other does. No thread may be inside enter().
  void drain() noexcept;

  // If a parent process has used the arena, it has no workers, and must not be given any work.
  const ProcessMark& used() const noexcept { return used_; }

 private:
  struct Tbb;

  std::size_t threads_;
  ProcessMark used_;
  std::unique_ptr<Tbb> tbb_;
};

}  // namespace cellflow::detail
