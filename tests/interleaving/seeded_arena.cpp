// Stands in for oneTBB and the clock. Work takes a seeded time. In most arenas every task gets a seeded thread. In the
// others no worker ever comes, as when all are busy elsewhere, and a task runs only on a thread that waits for it.
#include <array>
#include <deque>
#include <utility>

#include "interleaving/scheduler.hpp"
#include "runtime/executor/arena.hpp"
#include "runtime/nodes/fork_thresholds.hpp"

namespace cellflow::detail {

Ticks ticks_now() noexcept {
  static Ticks now = 1;
  constexpr std::array<Ticks, 4> steps{1, heavy_strand * 2, long_strand * 2, range_target * 4};
  return now += interleaving::current_run() != 0 ? steps.at(interleaving::choose(steps.size())) : 1;
}

struct Arena::Tbb {
  struct Waiting {
    std::function<void()> work;
    interleaving::Clock added;
  };

  void add(std::function<void()> work, std::deque<std::size_t>& threads) {
    if (has_workers) {
      threads.push_back(interleaving::spawn(std::move(work)));
    } else {
      waiting.push_back({std::move(work), interleaving::own_clock()});
    }
    interleaving::maybe_switch();
  }

  void run_waiting() {
    while (!waiting.empty()) {
      const Waiting first = std::move(waiting.front());
      waiting.pop_front();
      interleaving::own_clock().learn(first.added);
      first.work();
    }
  }

  static void join(std::deque<std::size_t>& threads) {
    for (; !threads.empty(); threads.pop_front()) interleaving::join(threads.front());
  }

  const bool has_workers = interleaving::choose(4) != 0;
  std::deque<Waiting> waiting;
  std::deque<std::size_t> spawned;
  std::deque<std::size_t> enqueued;
};

Arena::Arena(std::size_t threads) : threads_(threads), tbb_(std::make_unique<Tbb>()) {}
Arena::~Arena() = default;

void Arena::enter(const std::function<void()>& work) {
  used_.set();
  work();
}

void Arena::spawn(std::function<void()> work) { tbb_->add(std::move(work), tbb_->spawned); }
void Arena::enqueue(std::function<void()> work) { tbb_->add(std::move(work), tbb_->enqueued); }

void Arena::help_with_spawned() noexcept {
  tbb_->run_waiting();
  Tbb::join(tbb_->spawned);
}

void Arena::drain() noexcept {
  do {
    help_with_spawned();
    Tbb::join(tbb_->enqueued);
  } while (!tbb_->spawned.empty());
}

}  // namespace cellflow::detail
