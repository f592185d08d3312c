#include "runtime/executor/arena.hpp"

#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>
#include <oneapi/tbb/version.h>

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

struct Arena::Group::Tbb {
  // The context is isolated. Otherwise, if the host cancelled a group of its own around a call of run(), oneTBB would
  // silently drop our tasks.
  tbb::task_group_context context{tbb::task_group_context::isolated};
  CountingGroup group{context};
};

struct Arena::Tbb {
  explicit Tbb(std::size_t threads) : arena(static_cast<int>(threads)) {}

  tbb::task_arena arena;
  Group::Tbb enqueued;
  std::atomic<bool> ever_enqueued{false};
  std::atomic<bool> caller_slot_taken{false};
};

void Arena::Group::spawn(TaskGroup& group, Task& task) {
  const auto run_task = [this, &group, &task] {
    TaskRunner::take_over(group, {&task}, TaskRunner::Mode::arena_spawning, this, ticks_now() + time_slice);
  };
  tbb_.group.run(tbb_.group.make_task(run_task));
}

Arena::Arena(std::size_t threads) : threads_(threads_in_force(threads)), tbb_(std::make_unique<Tbb>(threads_)) {}

Arena::~Arena() = default;

void Arena::wait_for_enqueued() noexcept {
  // Relaxed: whatever enqueued did so for a run that has since ended.
  if (tbb_->ever_enqueued.exchange(false, std::memory_order_relaxed))
    tbb_->arena.execute([&] { tbb_->enqueued.group.wait(); });
}

bool Arena::try_work_through(bool inside_already, const std::function<void(Group&)>& first) {
  // Acquire and release: the slot's last holder must have left oneTBB's arena before the next one enters it.
  std::atomic<bool>* taken = inside_already ? nullptr : &tbb_->caller_slot_taken;
  if (taken != nullptr && taken->exchange(true, std::memory_order_acquire)) return false;
  const auto release = [](std::atomic<bool>* flag) { flag->store(false, std::memory_order_release); };
  const std::unique_ptr<std::atomic<bool>, decltype(release)> release_at_exit(taken, release);
  tbb_->arena.execute([&] {
    // Without isolation the caller could take a long task of another run, and answer late.
    tbb::this_task_arena::isolate([&] {
      Group::Tbb tbb;
      Group group(tbb);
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
