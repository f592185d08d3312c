// Forty slow items in the middle of a map's 100,000, for tests of how a map shares its work.
#pragma once

#include <atomic>
#include <chrono>
#include <thread>

#include "support/fixture.hpp"

namespace cellflow {

// The items are slow until a second thread has run one of them. That thread must first finish the cheap items, which
// can take any time on a busy machine, so each slow item waits longer than the one before.
//
// Threads: any. The atomics are relaxed, since they publish nothing else.
class SlowItems {
 public:
  static constexpr Int map_size = 100'000;
  static constexpr int count = 40;

  void work_on(Int item) {
    if (item < map_size / 2 || item >= (map_size / 2) + count) return;
    const int calls = calls_.fetch_add(1, std::memory_order_relaxed) + 1;
    const std::thread::id own = std::this_thread::get_id();
    std::thread::id first;
    const bool is_the_first_call = first_thread_.compare_exchange_strong(first, own, std::memory_order_relaxed);
    if (!is_the_first_call && first != own) shared_.count_down();
    shared_.wait(calls * 25ms);
  }

  int calls() const { return calls_.load(std::memory_order_relaxed); }
  bool were_shared() { return shared_.wait(0ms); }

 private:
  std::atomic<int> calls_ = 0;
  std::atomic<std::thread::id> first_thread_;
  Latch shared_;
};

}  // namespace cellflow
