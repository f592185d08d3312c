#include "runtime/executor/arena.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>
#include <oneapi/tbb/version.h>

#include <algorithm>
#include <atomic>

#include "runtime/executor/task_runner.hpp"
#include "runtime/executor/thread_count.hpp"

namespace cellflow::detail {
namespace {

// oneTBB 2021.8 counts a task before it allocates it. If that failed, the group would wait for it for ever.
class CountingGroup : public tbb::task_group {
 public:
  using task_group::task_group;

  template <class Work>
  tbb::task_handle make_task(Work&& work) {
    try {
      return defer(std::forward<Work>(work));
    } catch (const std::bad_alloc&) {
#if TBB_INTERFACE_VERSION == 12080  // no other version has been checked
      m_wait_ctx.release();
#endif
      throw;
    }
  }
};

}  // namespace

struct TaskGroup::Tbb {
  // Isolated, or cancelling a group of the host's around a call of run() would silently drop our tasks.
  tbb::task_group_context context{tbb::task_group_context::isolated};
  CountingGroup group{context};
};

struct Arena::Tbb {
  explicit Tbb(std::size_t threads) : arena(static_cast<int>(threads)) {}

  tbb::task_arena arena;
  TaskGroup::Tbb enqueued;
  std::atomic<bool> ever_enqueued{false};
  std::atomic<bool> seat_taken{false};
};

void TaskGroup::spawn(Run& run, Task& task) {
  tbb_.group.run(tbb_.group.make_task([this, &run, &task] {
    TaskRunner::take_over(run, {&task}, TaskRunner::Seat::arena, this, ticks_now() + time_slice);
  }));
}

Arena::Arena(std::size_t threads) : threads_(threads_in_force(threads)), tbb_(std::make_unique<Tbb>(threads_)) {}

Arena::~Arena() = default;

void Arena::wait_for_enqueued() noexcept {
  // Relaxed: whatever enqueued did so for a run that has since ended.
  if (tbb_->ever_enqueued.exchange(false, std::memory_order_relaxed))
    tbb_->arena.execute([&] { tbb_->enqueued.group.wait(); });
}

bool Arena::try_work_through(bool has_a_seat, const std::function<void(TaskGroup&)>& first) {
  // Acquire and release, so that the seat's last holder has left oneTBB's slot before the next one looks for it.
  if (!has_a_seat && tbb_->seat_taken.exchange(true, std::memory_order_acquire)) return false;
  const auto leave = [](std::atomic<bool>* taken) { taken->store(false, std::memory_order_release); };
  const std::unique_ptr<std::atomic<bool>, decltype(leave)> seat(has_a_seat ? nullptr : &tbb_->seat_taken, leave);
  tbb_->arena.execute([&] {
    // Without isolation the caller could take a long task of another run, and answer late.
    tbb::this_task_arena::isolate([&] {
      TaskGroup::Tbb tbb;
      TaskGroup group(tbb);
      tbb.group.run_and_wait([&] { first(group); });
    });
  });
  return true;
}

void Arena::enqueue(std::function<void()> work) {
  tbb_->ever_enqueued.store(true, std::memory_order_relaxed);  // Relaxed: see wait_for_enqueued().
  tbb_->arena.enqueue(tbb_->enqueued.group.make_task(std::move(work)));
}

}  // namespace cellflow::detail
