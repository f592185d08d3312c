#pragma once

#include <condition_variable>
#include <cstddef>
#include <memory>
#include <mutex>

#include "scheduler/task.hpp"

namespace cellflow::detail {

class Arena;
class Run;

// The ready tasks of a run whose caller works outside the arena. The caller takes them, newest first, and asks the
// arena for helpers, which take the oldest. So the run goes on even while every worker is busy with something else.
//
// Threads:  any number post; the caller alone calls wait_for_task().
// Progress: a mutex, taken once for each fork and never for a node or an iteration.
// Lifetime: shared, since a helper may arrive after the run has ended. It then finds nothing, and leaves.
class Inbox : public std::enable_shared_from_this<Inbox> {
 public:
  Inbox(Run& run, Arena& arena) noexcept : run_(run), arena_(arena) {}

  void post(Task& task) noexcept;

  // The run has ended.
  void close() noexcept;

  // Null once the run has ended.
  Task* wait_for_task() noexcept;

 private:
  void help() noexcept;
  Task* take(Task*& end) noexcept;

  Run& run_;  // alive while it has a task here
  Arena& arena_;

  std::mutex mutex_;
  std::condition_variable changed_;
  Task* oldest_ = nullptr;
  Task* newest_ = nullptr;
  std::size_t helpers_ = 0;
  bool caller_idle_ = false;
  bool closed_ = false;
};

}  // namespace cellflow::detail
