#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <stop_token>
#include <thread>
#include <utility>
#include <vector>

namespace model {

// What is around a random workflow: an event loop for its asynchronous nodes, and someone who cancels it.
class World {
 public:
  // The token is stopped from inside the call of a mix, once `calls` others have begun.
  std::stop_token cancel_after(std::size_t calls) {
    const std::lock_guard lock(mutex_);
    calls_left_ = calls;
    source_ = {};
    return source_.get_token();
  }

  void note_call() {
    std::unique_lock lock(mutex_);
    if (calls_left_-- != 0) return;
    std::stop_source source = source_;
    lock.unlock();
    source.request_stop();
  }

  void later(std::function<void()> event) {
    const std::lock_guard lock(mutex_);
    events_.push_back(std::move(event));
    changed_.notify_one();
  }

 private:
  // The newest first, so that nodes end in another order than they began.
  void loop(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, [&] { return !events_.empty(); })) {
      std::vector<std::function<void()>> due = std::exchange(events_, {});
      lock.unlock();
      for (; !due.empty(); due.pop_back()) due.back()();
      lock.lock();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::vector<std::function<void()>> events_;
  std::size_t calls_left_ = SIZE_MAX;
  std::stop_source source_;
  std::jthread thread_{[this](const std::stop_token& stop) { loop(stop); }};
};

}  // namespace model
