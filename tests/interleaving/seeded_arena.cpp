// Stands in for oneTBB and the clock: every spawned task gets a seeded thread, and work takes a seeded time.
#include <array>
#include <stdexcept>

#include "runtime/executor/arena.hpp"
#include "runtime/executor/task_runner.hpp"
#include "runtime/nodes/fork_thresholds.hpp"

namespace cellflow::detail {

Ticks ticks_now() noexcept {
  static Ticks now = 1;
  constexpr std::array<Ticks, 4> steps{1, heavy_strand * 2, long_strand * 2, range_target * 4};
  return now += interleaving::current_run() != 0 ? steps.at(interleaving::choose(steps.size())) : 1;
}

struct Arena::Group::Tbb {
  std::vector<std::size_t> threads;
};

struct Arena::Tbb {};

void Arena::Group::spawn(TaskGroup& group, Task& task) {
  tbb_.threads.push_back(interleaving::spawn(
      [this, &group, &task] { TaskRunner::take_over(group, {&task}, TaskRunner::Mode::arena_spawning, this); }));
  interleaving::maybe_switch();
}

Arena::Arena(std::size_t threads) : threads_(threads) {}
Arena::~Arena() = default;

bool Arena::try_work_through(bool /*inside_already*/, const std::function<void(Group&)>& first) {
  Group::Tbb spawned;
  Group group(spawned);
  first(group);
  // NOLINTNEXTLINE(modernize-loop-convert): it grows meanwhile
  for (std::size_t i = 0; i < spawned.threads.size(); ++i) interleaving::join(spawned.threads[i]);
  return true;
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): as it is declared
void Arena::enqueue(std::function<void()> /*work*/) { throw std::logic_error("only run() is interleaved"); }
void Arena::wait_for_enqueued() noexcept {}

}  // namespace cellflow::detail
