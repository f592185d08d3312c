#include "interleaving/scheduler.hpp"

#include <condition_variable>
#include <mutex>
#include <numeric>
#include <random>
#include <thread>

namespace interleaving {
namespace {

class Turns {
 public:
  // Some seeds switch at nearly every operation, and others let a thread get far ahead.
  Turns(std::uint64_t seed, std::size_t threads) : random_(seed), one_in_(1U << (seed % 8)), alive_(threads) {
    std::iota(alive_.begin(), alive_.end(), std::size_t{0});
    choose();
  }

  void wait_for_turn(std::size_t thread) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return current_ == thread; });
  }

  void offer_turn(std::size_t thread) {
    if (random_() % one_in_ != 0) return;
    choose();
    wait_for_turn(thread);
  }

  void leave(std::size_t thread) {
    std::erase(alive_, thread);
    if (!alive_.empty()) choose();
  }

 private:
  void choose() {
    const std::lock_guard lock(mutex_);
    current_ = alive_[random_() % alive_.size()];
    changed_.notify_all();
  }

  // Only the thread whose turn it is uses these three.
  std::mt19937_64 random_;
  unsigned one_in_;
  std::vector<std::size_t> alive_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::size_t current_ = 0;
};

struct Seat {
  Turns* turns = nullptr;
  std::size_t thread = 0;
};

Seat& seat() {
  thread_local Seat mine;
  return mine;
}

}  // namespace

void maybe_switch() {
  if (seat().turns != nullptr) seat().turns->offer_turn(seat().thread);
}

void run(std::uint64_t seed, const std::vector<std::function<void()>>& threads) {
  Turns turns(seed, threads.size());
  std::vector<std::jthread> running;
  running.reserve(threads.size());
  for (std::size_t i = 0; i < threads.size(); ++i) {
    running.emplace_back([&, i] {
      seat() = {&turns, i};
      turns.wait_for_turn(i);
      threads[i]();
      seat() = {};
      turns.leave(i);
    });
  }
}

}  // namespace interleaving
