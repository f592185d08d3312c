#pragma once

#include <cfenv>
#include <cstdint>
#include <functional>
#include <memory>
#include <thread>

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
// Threads: one starts it. Any number may then post to it, until its last task calls close().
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
  void run_on_caller(Begin begin) {
    if (waits_ != Waits::never) open_for_caller();
    TaskRunner::Unfinished unfinished;
    {
      TaskRunner runner(*this, TaskRunner::Mode::caller_alone);
      unfinished = runner.drive(&begin(runner));
    }
    if (unfinished.held != nullptr || ready_) finish_on_caller(unfinished);
  }

  // After this, post() the first task. One of the Executor's threads calls `closed` after close(), and that may destroy
  // the group. Throws std::system_error if no thread can be started.
  void open_without_caller(std::function<void()> closed);

  // Has the task run on some thread. Once this is called, the task may run and the group may be destroyed. It is not
  // for a group whose tasks never wait, unless that has no caller.
  void post(Task& task) noexcept { ready_->post(task); }

  // The last task calls this as its last action, since the group may then be destroyed.
  void close() noexcept {
    if (ready_) ready_->close();
  }

  // The floating-point mode of the thread that started the group. It is known only in a group that can be posted to.
  const femode_t& float_mode() const noexcept { return float_mode_; }

 private:
  friend class TaskRunner;

  void open_for_caller();
  void share_with_other_threads(TaskRunner::Unfinished unfinished);
  void finish_on_caller(TaskRunner::Unfinished unfinished);

  Executor& executor_;
  const std::shared_ptr<const CostTable>& costs_;
  const HeldPermits& permits_;
  const Waits waits_;

  // These are set once another thread can work on the group.
  std::shared_ptr<ReadyQueue> ready_;
  std::thread::id caller_;
  femode_t float_mode_{};
};

}  // namespace cellflow::detail
