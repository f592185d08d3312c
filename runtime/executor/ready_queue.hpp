#pragma once

#include <condition_variable>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>

#include "runtime/executor/dispatcher.hpp"
#include "runtime/executor/task.hpp"

namespace cellflow::detail {

class Run;

// The ready tasks of a run that has no caller inside the arena: those that it spawns, and those that come back from a
// wait. It asks the Dispatcher for helpers, which take the oldest. A caller takes tasks too, so its run goes on even
// while every worker is busy with something else.
//
// Threads:  any number post; the caller alone calls wait_for_task().
// Progress: a mutex, taken once for each fork or wait, and never for a node or an iteration that only computes.
// Lifetime: shared, since a helper may arrive after the run has ended. It then finds nothing, and leaves.
class ReadyQueue final : public Dispatcher::Client,
                         public StallHandler,
                         public std::enable_shared_from_this<ReadyQueue> {
 public:
  // A run that has no caller gives `ended`, which a helper calls once no thread is at work on the run.
  ReadyQueue(Run& run, std::function<void()> ended) noexcept;

  void post(Task& task) noexcept;

  // For a run with no caller: this thread is its first helper.
  void start(Task& first, bool in_arena) noexcept;

  // The run has ended.
  void close() noexcept;

  // Null once the run has ended.
  Task* wait_for_task() noexcept;

  bool serve(bool in_arena) noexcept override;
  void thread_stalled() noexcept override;
  void thread_returned() noexcept override;

 private:
  void append(Task& task) noexcept;
  Task* take(Task*& end) noexcept;
  void find_a_thread() noexcept;

  Run& run_;  // alive while it has a task here
  Dispatcher& dispatcher_;
  const bool in_order_;  // otherwise the caller takes the newest, which keeps its cache warm

  std::mutex mutex_;
  std::condition_variable changed_;
  std::function<void()> ended_;
  Task* oldest_ = nullptr;
  Task* newest_ = nullptr;
  std::size_t helpers_ = 0;  // at work, or asked for
  std::size_t most_helpers_;
  bool caller_idle_ = false;
  bool closed_ = false;
};

}  // namespace cellflow::detail
