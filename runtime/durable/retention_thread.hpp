#pragma once

#include <cellflow/options.hpp>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <mutex>
#include <thread>

#include "runtime/durable/durable_store.hpp"

namespace cellflow::detail {

// The thread that prunes a store again and again, to keep it within its Retention. It never waits for a session's
// turn, so it holds no run up.
//
// Threads: any number.
class RetentionThread {
 public:
  RetentionThread(Durability& durable, const Retention& retention);
  RetentionThread(const RetentionThread&) = delete;
  RetentionThread& operator=(const RetentionThread&) = delete;
  ~RetentionThread();

  // Throws TraceError if pruning has failed since the last call. The thread keeps trying all the same.
  void throw_if_failed();

 private:
  struct LastPruning {
    std::chrono::steady_clock::time_point end{};
    std::chrono::nanoseconds time{0};
    std::uint64_t bytes_left = 0;
  };

  bool is_due() const;
  bool is_too_large() const;
  void prune();
  void prune_if_due() noexcept;
  void work() noexcept;

  Durability& durable_;
  const Retention retention_;
  LastPruning last_;  // used only by the thread

  std::mutex mutex_;
  std::condition_variable stop_;
  bool stopping_ = false;
  std::exception_ptr failure_;
  std::thread thread_;
};

}  // namespace cellflow::detail
