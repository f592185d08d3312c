#include "interleaving/scheduler.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <random>
#include <thread>
#include <utility>

#include "trace/writer/wake_signal.hpp"

namespace interleaving {
namespace {

// Far more than any test's threads need, unless they wait for the frozen one.
constexpr std::uint64_t most_steps_beside_a_frozen_thread = 100'000;

// Only the thread whose turn it is uses this, or the caller of run() while it is nobody's.
class Turns {
 public:
  struct Thread {
    std::size_t index = 0;
    Clock clock;
    std::uint64_t steps = 0;
    bool ended = false;
    cellflow::detail::WakeSignal turn;
    std::thread thread;
  };

  struct Seat {
    Turns* turns = nullptr;
    Thread* thread = nullptr;
  };

  static Seat& seat() noexcept {
    thread_local Seat own;
    return own;
  }

  // Some seeds switch at nearly every operation, and others let a thread get far ahead.
  Turns(std::uint64_t seed, Freeze* freeze) : random_(seed), one_in_(1U << (seed % 7)), freeze_(freeze) {}

  std::size_t add(Work work, const Clock& start) {
    Thread& added = threads_.emplace_back();
    added.index = threads_.size() - 1;
    added.clock = start;
    ready_.push_back(&added);
    added.thread = std::thread([this, &added, work = std::move(work)] {
      added.turn.wait();
      seat() = {this, &added};
      work();
      seat() = {};
      leave(added);
    });
    return added.index;
  }

  void run_to_the_end() {
    next().turn.signal();
    all_ended_.wait();
    for (Thread& thread : threads_) thread.thread.join();
  }

  void step(Thread& own, bool waits) noexcept {
    if (freeze_ != nullptr && own.index == 0 && own.steps++ == freeze_->at && ready_.size() > 1) {
      freeze_->happened = waits = true;
      std::erase(ready_, frozen_ = &own);
    } else if (freeze_ != nullptr && frozen_ != nullptr && ++steps_while_frozen_ == most_steps_beside_a_frozen_thread) {
      freeze_->blocked_the_others = true;
      thaw();
    }
    if (!waits && choose(one_in_) != 0) return;
    if (Thread& chosen = next(); &chosen != &own) {
      chosen.turn.signal();
      own.turn.wait();
    }
  }

  void join(Thread& own, std::size_t other) {
    while (!threads_[other].ended) step(own, true);
    own.clock.learn(threads_[other].clock);
  }

  std::uint64_t choose(std::uint64_t choices) noexcept { return random_() % choices; }
  std::uint64_t id() const noexcept { return id_; }

 private:
  static std::uint64_t next_id() noexcept {
    static std::uint64_t last = 0;
    return ++last;
  }

  Thread& next() noexcept { return *ready_[choose(ready_.size())]; }
  void thaw() { ready_.push_back(std::exchange(frozen_, nullptr)); }

  void leave(Thread& own) {
    own.ended = true;
    std::erase(ready_, &own);
    if (ready_.empty() && frozen_ != nullptr) thaw();
    if (ready_.empty()) {
      all_ended_.signal();
    } else {
      next().turn.signal();
    }
  }

  const std::uint64_t id_ = next_id();
  std::mt19937_64 random_;
  unsigned one_in_;
  Freeze* freeze_;
  std::deque<Thread> threads_;
  std::vector<Thread*> ready_;
  Thread* frozen_ = nullptr;
  std::uint64_t steps_while_frozen_ = 0;
  cellflow::detail::WakeSignal all_ended_;
};

// Handing a turn over is several times as fast on one CPU.
void keep_to_one_cpu() noexcept {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  CPU_SET(static_cast<unsigned>(sched_getcpu()), &cpus);
  sched_setaffinity(0, sizeof cpus, &cpus);
}

}  // namespace

void run(std::uint64_t seed, const std::vector<Work>& threads, Freeze* freeze) {
  keep_to_one_cpu();
  Turns turns(seed, freeze);
  for (const Work& work : threads) turns.add(work, {});
  alarm(60);  // a thread that blocks in the kernel never gives up its turn
  turns.run_to_the_end();
  alarm(0);
}

std::uint64_t current_run() noexcept { return Turns::seat().turns != nullptr ? Turns::seat().turns->id() : 0; }

void maybe_switch() noexcept {
  if (const auto [turns, thread] = Turns::seat(); turns != nullptr) turns->step(*thread, false);
}

void give_way() noexcept {
  if (const auto [turns, thread] = Turns::seat(); turns != nullptr) turns->step(*thread, true);
}

std::size_t spawn(Work work) { return Turns::seat().turns->add(std::move(work), own_clock()); }
void join(std::size_t thread) { Turns::seat().turns->join(*Turns::seat().thread, thread); }
std::uint64_t choose(std::uint64_t choices) noexcept { return Turns::seat().turns->choose(choices); }
Clock& own_clock() noexcept { return Turns::seat().thread->clock; }
Moment now() { return own_clock().tick(Turns::seat().thread->index); }

void Clock::learn(const Clock& other) {
  times_.resize(std::max(times_.size(), other.times_.size()));
  for (std::size_t i = 0; i < other.times_.size(); ++i) times_[i] = std::max(times_[i], other.times_[i]);
}

Moment Clock::tick(std::size_t thread) {
  times_.resize(std::max(times_.size(), thread + 1));
  return {thread, ++times_[thread]};
}

}  // namespace interleaving
