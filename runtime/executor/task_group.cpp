#include "runtime/executor/task_group.hpp"

#include <new>
#include <utility>

namespace cellflow::detail {

void TaskGroup::open_for_caller() {
  fegetmode(&float_mode_);
  caller_ = std::this_thread::get_id();
  const std::size_t other_threads = executor_.threads() - 1;
  ready_ =
      std::make_shared<ReadyQueue>(*this, executor_.dispatcher_, other_threads, waits_ == Waits::anywhere, nullptr);
}

void TaskGroup::open_without_caller(std::function<void()> closed) {
  fegetmode(&float_mode_);
  ready_ = std::make_shared<ReadyQueue>(*this, executor_.dispatcher_, executor_.threads(), waits_ == Waits::anywhere,
                                        std::move(closed));
  executor_.dispatcher_.lend_a_thread();
}

// The caller has forked for the first time. It joins the arena if it can, and otherwise works through the ReadyQueue.
void TaskGroup::share_with_other_threads(TaskRunner::Unfinished unfinished) {
  if (!ready_) once_there_is_memory([&] { open_for_caller(); });
  const auto inside_arena = [this, &unfinished](Arena::Group& arena_group) {
    TaskRunner::take_over(*this, std::exchange(unfinished, {}), TaskRunner::Mode::arena_spawning, &arena_group);
  };
  // Inside the arena a caller sees only the tasks that were spawned there, and not those that come back from a wait.
  if (waits_ != Waits::anywhere) {
    try {
      if (executor_.arena_.try_work_through(ThreadScope::in_arena_of(executor_.owner_), inside_arena)) return;
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): oneTBB could not let the caller in
    }
  }
  TaskRunner::take_over(*this, unfinished, TaskRunner::Mode::caller_posting);
}

void TaskGroup::finish_on_caller(TaskRunner::Unfinished unfinished) {
  if (unfinished.held != nullptr) share_with_other_threads(unfinished);
  while (Task* task = ready_->wait_for_task()) TaskRunner::take_over(*this, {task}, TaskRunner::Mode::caller_posting);
}

}  // namespace cellflow::detail
