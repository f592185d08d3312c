// For tests of nodes that wait.
#pragma once

#include <atomic>
#include <filesystem>

#include "support/fixture.hpp"

namespace cellflow {

// Blocks until stop is requested, and then gives up as a node should.
[[noreturn]] inline void wait_for_stop(const std::stop_token& token) {
  Latch stopped;
  const std::stop_callback wake(token, [&] { stopped.count_down(); });
  throw std::runtime_error(stopped.wait() ? "gave up" : "was never asked to stop");
}

// The most that were inside at once.
class Crowd {
 public:
  void enter() {
    const int now = ++inside_;
    for (int most = most_; now > most && !most_.compare_exchange_weak(most, now);) {
    }
  }
  void leave() { --inside_; }

  Int visit(Int value, std::chrono::microseconds time = 50us) {
    enter();
    std::this_thread::sleep_for(time);
    leave();
    return value;
  }

  int most() const { return most_; }

 private:
  std::atomic<int> inside_{0};
  std::atomic<int> most_{0};
};

// Stands in for an event loop: it keeps the completions of asynchronous nodes until a test calls them.
class Pendings {
 public:
  using Entry = std::pair<Completion<Int>, Int>;

  Ref<Int> node(Graph& g, const std::string& name, Ref<Int> input) {
    return g.async_node<Int>(name, [this](const Completion<Int>& done, Int value) { add(done, value); }, input);
  }

  void add(const Completion<Int>& done, Int value) {
    const std::lock_guard lock(mutex_);
    entries_.emplace_back(done, value);
    changed_.notify_all();
  }

  // Waits until there are `count`, and takes all.
  std::vector<Entry> take(std::size_t count) {
    std::unique_lock lock(mutex_);
    if (!changed_.wait_for(lock, 120s, [&] { return entries_.size() >= count; }))
      throw std::runtime_error("only " + std::to_string(entries_.size()) + " nodes are in flight");
    return std::exchange(entries_, {});
  }

  Completion<Int> take_one() { return take(1).at(0).first; }

  std::size_t size() {
    const std::lock_guard lock(mutex_);
    return entries_.size();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Entry> entries_;
};

// "x" goes through one asynchronous node to "y".
inline Plan pending_plan(Pendings& pendings) {
  Graph g("g");
  g.output("y", pendings.node(g, "call", g.input<Int>("x")));
  return g.compile();
}

inline Plan doubling_plan() {
  Graph g("doubling");
  g.output("y", g.node("twice", twice, g.input<Int>("x")));
  return g.compile();
}

inline std::ptrdiff_t thread_count() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

inline std::chrono::steady_clock::time_point in(std::chrono::nanoseconds time) {
  return std::chrono::steady_clock::now() + time;
}

}  // namespace cellflow
