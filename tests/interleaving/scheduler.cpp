#include "interleaving/scheduler.hpp"

#include <gtest/gtest.h>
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
    const void* sleeps_at = nullptr;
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
    pass_the_turn(own);
  }

  void sleep_at(Thread& own, const void* address) noexcept {
    own.sleeps_at = address;
    std::erase(ready_, &own);
    if (ready_.empty()) unblock();
    pass_the_turn(own);
  }

  void wake_all_at(const void* address) noexcept {
    for (Thread& thread : threads_) {
      if (thread.sleeps_at == address) wake(thread);
    }
  }

  void join(Thread& own, std::size_t other) {
    while (!threads_[other].ended) sleep_at(own, &threads_[other]);
    own.clock.learn(threads_[other].clock);
  }

  std::uint64_t choose(std::uint64_t choices) noexcept { return random_() % choices; }
  std::uint64_t id() const noexcept { return id_; }
  bool has_lost_a_wake_up() const noexcept { return has_lost_a_wake_up_; }

 private:
  static std::uint64_t next_id() noexcept {
    static std::uint64_t last = 0;
    return ++last;
  }

  Thread& next() noexcept { return *ready_[choose(ready_.size())]; }
  void thaw() { ready_.push_back(std::exchange(frozen_, nullptr)); }

  void pass_the_turn(Thread& own) noexcept {
    Thread& chosen = next();
    if (&chosen == &own) return;
    chosen.turn.signal();
    own.turn.wait();
  }

  void wake(Thread& thread) {
    thread.sleeps_at = nullptr;
    ready_.push_back(&thread);
  }

  // Is called when no thread is ready.
  void unblock() {
    const auto sleeps = [](const Thread& thread) { return thread.sleeps_at != nullptr; };
    if (frozen_ != nullptr) {
      freeze_->blocked_the_others |= std::ranges::any_of(threads_, sleeps);
      thaw();
      return;
    }
    for (Thread& thread : threads_) {
      if (!sleeps(thread)) continue;
      has_lost_a_wake_up_ = true;
      wake(thread);
    }
  }

  void leave(Thread& own) {
    own.ended = true;
    std::erase(ready_, &own);
    wake_all_at(&own);
    if (ready_.empty()) unblock();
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
  bool has_lost_a_wake_up_ = false;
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
  EXPECT_FALSE(loses_a_wake_up(seed, threads, freeze)) << "all threads were asleep";
}

bool loses_a_wake_up(std::uint64_t seed, const std::vector<Work>& threads, Freeze* freeze) {
  keep_to_one_cpu();
  Turns turns(seed, freeze);
  for (const Work& work : threads) turns.add(work, {});
  alarm(60);  // a thread that blocks in the kernel never gives up its turn
  turns.run_to_the_end();
  alarm(0);
  return turns.has_lost_a_wake_up();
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
void sleep_at(const void* address) noexcept { Turns::seat().turns->sleep_at(*Turns::seat().thread, address); }
void wake_all_at(const void* address) noexcept { Turns::seat().turns->wake_all_at(address); }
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
