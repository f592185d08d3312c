#include "scheduler/arena.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <algorithm>

#include "scheduler/worker.hpp"

namespace cellflow::detail {
namespace {

// An arena wider than the host's limit would run narrow anyway, and oneTBB would print a warning.
std::size_t threads_in_force(std::size_t wanted) {
  const std::size_t limit = tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism);
  return std::min(wanted != 0 ? wanted : static_cast<std::size_t>(tbb::info::default_concurrency()), limit);
}

}  // namespace

struct TaskGroup::Tbb {
  // Isolated, or cancelling a group of the host's around a call of run() would silently drop our tasks.
  tbb::task_group_context context{tbb::task_group_context::isolated};
  tbb::task_group group{context};
};

struct Arena::Tbb {
  tbb::task_arena arena;
};

void TaskGroup::spawn(Run& run, Task& task) {
  tbb_.group.run([this, &run, &task] { Worker(run, this).drive(&task); });
}

Arena::Arena(std::size_t threads)
    : threads_(threads_in_force(threads)),
      tbb_(std::make_unique<Tbb>(Tbb{tbb::task_arena(static_cast<int>(threads_))})) {}

Arena::~Arena() = default;

void Arena::work_through(const std::function<void(TaskGroup&)>& first) {
  tbb_->arena.execute([&] {
    // Without isolation the caller could take a long task of another run, and answer late.
    tbb::this_task_arena::isolate([&] {
      TaskGroup::Tbb tbb;
      TaskGroup group(tbb);
      tbb.group.run_and_wait([&] { first(group); });
    });
  });
}

}  // namespace cellflow::detail
