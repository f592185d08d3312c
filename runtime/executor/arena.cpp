#include "runtime/executor/arena.hpp"

#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>
#include <oneapi/tbb/version.h>

#include <atomic>
#include <stdexcept>
#include <tuple>
#include <utility>

#include "runtime/executor/memory_retry.hpp"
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

// oneTBB throws if it cannot start a worker, but only after it has queued the task. Another thread then runs that.
template <class Queue>
void with_or_without_workers(Queue queue) {
  try {
    queue();
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): see above
  }
}

}  // namespace

struct Arena::Tbb {
  explicit Tbb(std::size_t threads) : arena(static_cast<int>(threads)) {}

  tbb::task_arena arena;

  // The context is isolated. Otherwise, if the host cancelled a group of its own around the making of a Runtime, oneTBB
  // would silently drop our tasks.
  tbb::task_group_context context{tbb::task_group_context::isolated};
  CountingGroup spawned{context};

  // Enqueued work is in no task_group, and is counted here instead. In oneTBB 2022.0 to 2022.2, a task of a group
  // points into the data of the thread that made it, and any thread may enqueue and then end.
  std::atomic<std::size_t> enqueued{0};
};

Arena::Arena(std::size_t threads) : threads_(threads_in_force(threads)), tbb_(std::make_unique<Tbb>(threads_)) {}

// In the child of a fork(), oneTBB's workers are gone, and may have been holding its locks.
Arena::~Arena() {
  if (used_.is_inherited()) std::ignore = tbb_.release();
}

void Arena::enter(const std::function<void()>& work) {
  used_.set();
  once_there_is_memory([&] { tbb_->arena.execute(work); });
}

void Arena::spawn(std::function<void()> work) {
  with_or_without_workers([&] { tbb_->spawned.run(tbb_->spawned.make_task(std::move(work))); });
}

void Arena::enqueue(std::function<void()> work) {
  Tbb& tbb = *tbb_;
  used_.set();
  // Relaxed: drain() is ordered after this by the end of the run, or of the work, that enqueues.
  tbb.enqueued.fetch_add(1, std::memory_order_relaxed);
  auto counted_work = [&tbb, work = std::move(work)] {
    work();
    tbb.enqueued.fetch_sub(1, std::memory_order_release);  // Release: pairs with drain().
  };
  try {
    with_or_without_workers([&] { tbb.arena.enqueue(std::move(counted_work)); });
  } catch (...) {
    tbb.enqueued.fetch_sub(1, std::memory_order_relaxed);  // Relaxed: no work was done.
    throw;
  }
}

void Arena::help_with_spawned() noexcept { tbb_->spawned.wait(); }

// A thread can wait only for a group. So this puts an empty task of the group behind the enqueued work, and takes
// enqueued work while it waits for that task.
void Arena::drain() noexcept {
  Tbb& tbb = *tbb_;
  if (!used_.is_of_this_process()) return;
  for (bool more = true; more;) {
    // Acquire: pairs with the release in enqueue(), so the wait below covers all that the work has spawned.
    more = tbb.enqueued.load(std::memory_order_acquire) != 0;
    once_there_is_memory([&] {
      if (more) with_or_without_workers([&] { tbb.arena.enqueue(tbb.spawned.make_task([] {})); });
      tbb.arena.execute([&] { tbb.spawned.wait(); });
    });
    more = more || tbb.enqueued.load(std::memory_order_acquire) != 0;  // Acquire: as above.
    if (more) let_others_run();
  }
}

}  // namespace cellflow::detail
