// All that cellflow asks of oneTBB.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>

namespace cellflow::detail {

class Run;
class Task;

// The tasks of one run whose caller works inside the arena. Only threads inside may spawn.
class TaskGroup {
 public:
  void spawn(Run& run, Task& task);

 private:
  friend class Arena;
  struct Tbb;

  explicit TaskGroup(Tbb& tbb) noexcept : tbb_(tbb) {}

  Tbb& tbb_;
};

// The arena has a seat for one caller, and the rest are oneTBB's workers'. A caller that finds the seat taken stays
// outside: waiting for a seat could take as long as someone else's whole run.
//
// Threads: any number.
class Arena {
 public:
  // 0 means the CPUs that the process may use, within its container's quota.
  explicit Arena(std::size_t threads);
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena();

  std::size_t threads() const noexcept { return threads_; }

  // Calls `first` inside the arena, and helps with what it spawns, and with nothing else, until all of that is done.
  // False, at once, if the caller needs the seat and it is taken.
  bool try_work_through(bool has_a_seat, const std::function<void(TaskGroup&)>& first);

  // For a thread inside the arena to run when it has nothing else. `work` must not throw.
  void enqueue(std::function<void()> work);
  void wait_for_enqueued() noexcept;

 private:
  struct Tbb;

  std::size_t threads_;
  std::unique_ptr<Tbb> tbb_;
};

}  // namespace cellflow::detail
