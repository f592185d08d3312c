// Stands in for ConcurrentQueue, whose own atomics the scheduler cannot see. It gives what that promises and no more:
// order for each producer, and that an enqueue happens before its dequeue.
#pragma once

#include <deque>
#include <map>

#include "interleaving/scheduler.hpp"

namespace moodycamel {

struct ProducerToken {
  template <class Queue>
  explicit ProducerToken(Queue& /*queue*/) {}

  static bool valid() noexcept { return true; }
};

template <class T>
class ConcurrentQueue {
 public:
  bool enqueue(T item) { return add(nullptr, item); }
  bool enqueue(const ProducerToken& token, T item) { return add(&token, item); }

  bool try_dequeue_from_producer(const ProducerToken& token, T& item) {
    interleaving::maybe_switch();
    return take(lines_[&token], item);
  }

  bool try_dequeue(T& item) {
    interleaving::maybe_switch();
    for (auto& entry : lines_) {
      if (take(entry.second, item)) return true;
    }
    return false;
  }

 private:
  using Line = std::deque<std::pair<T, interleaving::Clock>>;

  bool add(const ProducerToken* token, T item) {
    interleaving::maybe_switch();
    lines_[token].emplace_back(item,
                               interleaving::current_run() != 0 ? interleaving::own_clock() : interleaving::Clock());
    return true;
  }

  static bool take(Line& line, T& item) {
    if (line.empty()) return false;
    item = line.front().first;
    if (interleaving::current_run() != 0) interleaving::own_clock().learn(line.front().second);
    line.pop_front();
    return true;
  }

  std::map<const ProducerToken*, Line> lines_;
};

}  // namespace moodycamel
