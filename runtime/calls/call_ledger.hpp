// Counts what the call nodes of one run have done, and what that has used.
#pragma once

#include <atomic>
#include <cellflow/span.hpp>
#include <cellflow/value.hpp>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>

namespace cellflow::detail {

// Adds the tokens and the cost of `more` to `sum`, which takes its model if it names one.
void add_usage(Usage& sum, const Usage& more);

struct CallCounts {
  std::uint64_t made = 0;      // retries count too, and so does each record of a batch
  std::uint64_t requests = 0;  // a batch counts once
  std::uint64_t failed = 0;    // of those that were made
  std::uint64_t resumed = 0;
  std::uint64_t cached = 0;
  Usage usage{};
};

// The account of one node.
//
// Threads:  any number.
// Progress: only usage takes a mutex.
class CallAccount {
 public:
  // Relaxed, for all of the counts: they publish nothing, and are exact once the run has ended.
  void count_request(std::uint64_t calls) noexcept {
    made_.fetch_add(calls, std::memory_order_relaxed);  // Relaxed: see above.
    requests_.fetch_add(1, std::memory_order_relaxed);  // Relaxed: see above.
  }
  void count_failed() noexcept { failed_.fetch_add(1, std::memory_order_relaxed); }    // Relaxed: see above.
  void count_resumed() noexcept { resumed_.fetch_add(1, std::memory_order_relaxed); }  // Relaxed: see above.
  void count_cached() noexcept { cached_.fetch_add(1, std::memory_order_relaxed); }    // Relaxed: see above.
  void count_usage(const Usage& usage);

  void add(const CallCounts& counts);
  CallCounts counts() const;

  // Returns the counts, and starts again from zero.
  CallCounts take();

 private:
  std::atomic<std::uint64_t> made_{0};
  std::atomic<std::uint64_t> requests_{0};
  std::atomic<std::uint64_t> failed_{0};
  std::atomic<std::uint64_t> resumed_{0};
  std::atomic<std::uint64_t> cached_{0};
  mutable std::mutex mutex_;
  Usage usage_;  // guarded by mutex_
};

// The account of each call node, by the node's path. No entry is added once the workflow has been compiled.
using CallLedger = std::map<std::string, CallAccount>;

}  // namespace cellflow::detail
