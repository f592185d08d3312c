#include "runtime/executor/ready_queue.hpp"

#include "runtime/executor/task_group.hpp"
#include "runtime/executor/task_runner.hpp"

namespace cellflow::detail {

// Every access in this file is sequentially consistent. The class's comment gives the reason.

void ReadyQueue::add(Task& task, bool in_arena) noexcept {
  tasks_.push(task);
  find_a_thread(in_arena);
}

Task* ReadyQueue::take(bool in_arena) noexcept {
  Task* task = tasks_.pop();
  if (task != nullptr && !tasks_.empty()) find_a_thread(in_arena);
  return task;
}

// Without room, enough threads are at work here, and each of them looks at the tasks again after it has left.
void ReadyQueue::find_a_thread(bool in_arena) noexcept {
  if (idle_caller_.notify() || room_.load(std::memory_order_seq_cst) <= 0) return;
  if (in_arena) {
    dispatcher_.spawn(*this);
  } else {
    dispatcher_.request(*this);
  }
}

bool ReadyQueue::try_to_take_room() noexcept {
  std::ptrdiff_t room = room_.load(std::memory_order_seq_cst);
  while (room > 0) {
    if (room_.compare_exchange_weak(room, room - 1, std::memory_order_seq_cst)) return true;
  }
  return false;
}

void ReadyQueue::add_room() noexcept {
  room_.fetch_add(1, std::memory_order_seq_cst);
  if (!tasks_.empty()) find_a_thread(false);
}

EventCount::Wait ReadyQueue::serve(Visit visit) noexcept {
  if (!try_to_take_room()) return how_;
  Task* first = take(visit.in_arena);
  const bool closed = first != nullptr && TaskRunner::work_as_visitor(group_, *this, *first, visit);
  if (closed) {
    group_.report_closed();
  } else {
    add_room();
  }
  return how_;
}

void ReadyQueue::work_as_caller(const Executor::CacheClaim& cache) noexcept {
  const auto is_closed = [this] { return closed_.load(std::memory_order_seq_cst); };
  const auto has_news = [&] { return !tasks_.empty() || is_closed(); };
  const auto wait_until = [&](EventCount::Clock::time_point end) {
    return idle_caller_.wait_until(has_news, how_, end);
  };
  while (!is_closed()) {
    if (Task* first = take(false)) {
      if (TaskRunner::work_as_caller(group_, *this, *first, cache)) return;
    } else {
      wait_and_report_stall(wait_until);
    }
  }
}

void ReadyQueue::release_caller() noexcept {
  closed_.store(true, std::memory_order_seq_cst);
  idle_caller_.notify();
}

void ReadyQueue::thread_stalled() noexcept {
  try {
    dispatcher_.start_own_thread();
  } catch (...) {  // NOLINT(bugprone-empty-catch): then oneTBB's workers are all that there is
  }
  add_room();
}

void ReadyQueue::thread_returned() noexcept { room_.fetch_sub(1, std::memory_order_seq_cst); }

}  // namespace cellflow::detail
