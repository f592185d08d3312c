// What most tests share.
#pragma once

#include <gmock/gmock.h>

#include <cellflow/cellflow.hpp>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <numeric>
#include <string>
#include <thread>
#include <vector>

namespace cellflow {

using Int = std::int64_t;
using Ints = std::vector<Int>;
using namespace std::chrono_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::UnorderedElementsAre;

// A graph, and a Runtime with each of the thread counts in turn.
class AtEachThreadCount : public testing::TestWithParam<std::size_t> {
 protected:
  Result run(const Inputs& inputs = {}, const RunOptions& options = {}) {
    return runtime.run(g.compile(), inputs, options);
  }

  Graph g{"g"};
  Runtime runtime{{.threads = GetParam()}};
};

#define AT_THREADS(Suite, ...)     \
  using Suite = AtEachThreadCount; \
  INSTANTIATE_TEST_SUITE_P(Threads, Suite, testing::Values(__VA_ARGS__), testing::PrintToStringParamName())

// A latch whose wait gives up, so that a fault fails a test rather than hanging it.
class Latch {
 public:
  explicit Latch(int count = 1) : count_(count) {}

  void count_down() {
    const std::lock_guard lock(mutex_);
    --count_;
    changed_.notify_all();
  }

  bool wait(std::chrono::milliseconds patience = 60s) {
    std::unique_lock lock(mutex_);
    return changed_.wait_for(lock, patience, [&] { return count_ <= 0; });
  }

  bool arrive_and_wait(std::chrono::milliseconds patience = 60s) {
    count_down();
    return wait(patience);
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  int count_;
};

// Polls for what another thread or process is about to do.
inline bool eventually(const std::function<bool()>& holds) {
  const auto deadline = std::chrono::steady_clock::now() + 60s;
  for (; !holds(); std::this_thread::sleep_for(2ms)) {
    if (std::chrono::steady_clock::now() > deadline) return false;
  }
  return true;
}

// Work that the scheduler measures as heavy.
inline void keep_busy(std::chrono::nanoseconds time) {
  for (const auto end = std::chrono::steady_clock::now() + time; std::chrono::steady_clock::now() < end;) {
  }
}

inline void on_threads(int count, const std::function<void(int)>& work) {
  std::vector<std::jthread> threads;
  threads.reserve(static_cast<std::size_t>(count));
  for (int i = 0; i < count; ++i) threads.emplace_back(work, i);
}

inline Ints counting(std::size_t size, Int first = 0) {
  Ints numbers(size);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

// The message of the Exception that `action` throws.
template <class Exception = Error>
std::string thrown(const std::function<void()>& action) {
  try {
    action();
  } catch (const Exception& error) {
    return error.what();
  }
  return "nothing was thrown";
}

inline std::string error_of(const Result& result) { return result.ok() ? "the run succeeded" : result.error()->what(); }

// Small nodes.
inline Int plus_one(Int value) { return value + 1; }
inline Int twice(Int value) { return value * 2; }
inline Int refuse(Int value) { throw std::runtime_error("refused " + std::to_string(value)); }

}  // namespace cellflow
