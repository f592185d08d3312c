// All that cellflow asks of oneTBB.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>

namespace cellflow::detail {

class Run;
class Task;

// The tasks of one run. Only threads inside the arena may spawn.
class TaskGroup {
 public:
  void spawn(Run& run, Task& task);

 private:
  friend class Arena;
  struct Tbb;

  explicit TaskGroup(Tbb& tbb) noexcept : tbb_(tbb) {}

  Tbb& tbb_;
};

class Arena {
 public:
  // 0 means the CPUs that the process may use.
  explicit Arena(std::size_t threads);
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena();

  std::size_t threads() const noexcept { return threads_; }

  // Calls `first` inside the arena, and helps with what it spawns, and with nothing else, until all of that is done.
  void work_through(const std::function<void(TaskGroup&)>& first);

 private:
  struct Tbb;

  std::size_t threads_;
  std::unique_ptr<Tbb> tbb_;
};

}  // namespace cellflow::detail
