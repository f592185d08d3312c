#pragma once

#include <cfenv>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>

#include "runtime/executor/cost.hpp"
#include "runtime/executor/executor.hpp"
#include "runtime/executor/ready_queue.hpp"
#include "runtime/executor/task.hpp"
#include "runtime/executor/task_runner.hpp"
#include "runtime/threads/thread_scope.hpp"

namespace cellflow::detail {

// The tasks of one run. It is started in one of two ways: run_on_caller() works on the calling thread until the group
// is closed, and open_without_caller() leaves all of the work to the Executor's threads.
//
// Threads: one starts it. Any number may then post to it, until its last task calls TaskRunner::close_group().
class TaskGroup {
 public:
  // When the group's tasks can be waiting for something outside it, which will post() them again.
  enum class Waits : std::uint8_t {
    never,
    at_the_ends,  // only before the first fork, and after all forks have joined
    anywhere,
  };

  // `costs` and `permits` must outlive the group.
  TaskGroup(Executor& executor, const std::shared_ptr<const CostTable>& costs, const HeldPermits& permits,
            Waits waits) noexcept
      : executor_(executor), costs_(costs), permits_(permits), waits_(waits) {}
  TaskGroup(const TaskGroup&) = delete;
  TaskGroup& operator=(const TaskGroup&) = delete;

  // Calls `begin` with a TaskRunner, runs the Task& that it returns, and returns once the group is closed. It can throw
  // only before that task has started.
  template <class Begin>
  void run_on_caller(const Executor::CacheClaim& cache, Begin begin) {
    if (waits_ != Waits::never) open_for_caller();
    {
      TaskRunner runner(*this, cache, std::nullopt);
      runner.drive(&begin(runner));
      if (runner.closes_group_) return;
    }
    ready_->work_as_caller(cache);
  }

  // After this, start() or post() the first task. The thread that closes the group calls `closed`, which may destroy
  // the group. Throws std::system_error if no thread can be started.
  void open_without_caller(std::function<void()> closed);

  // This is a cheaper post(), for the first task of a group without a caller. The Executor must outlive the call.
  void start(Task& task) noexcept { ready_->add(task, false); }

  // Has the task run on some thread. Once this is called, the task may run and the group may be destroyed. It is not
  // for a group whose tasks never wait, unless that has no caller.
  void post(Task& task) noexcept;

  // Once the group is closed, this lets its owner choose when the memory of its queue is freed.
  std::shared_ptr<const ReadyQueue> take_queue() noexcept { return std::move(ready_); }

  // How a thread had better wait for the group. One that watched for the end of a long wait would take a CPU from the
  // programs and threads that it waits for.
  EventCount::Wait how_to_wait() const noexcept {
    return waits_ == Waits::anywhere ? EventCount::Wait::sleep_at_once : EventCount::Wait::watch_first;
  }

  // The floating-point mode of the thread that started the group. It is known only in a group that can be posted to.
  const femode_t& float_mode() const noexcept { return float_mode_; }

 private:
  friend class ReadyQueue;
  friend class TaskRunner;

  void open(std::size_t most_threads);
  void open_for_caller() { open(executor_.threads() - 1); }
  void report_closed() noexcept;

  Executor& executor_;
  const std::shared_ptr<const CostTable>& costs_;
  const HeldPermits& permits_;
  const Waits waits_;

  // These are set once another thread can work on the group.
  std::shared_ptr<ReadyQueue> ready_;
  std::function<void()> closed_;  // empty if the group has a caller
  femode_t float_mode_{};
};

}  // namespace cellflow::detail
