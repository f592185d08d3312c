#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>

#include "runtime/durable/durable_store.hpp"

namespace cellflow::detail {

// Deletes the session's versions before `first_kept`, and the durable runs that started from them, but for
// what a resume needs.
void prune_session(DurableStore& vault, const std::string& id, std::uint64_t first_kept);

// As Runtime::prune(). Returns the time of the oldest thing that a later cutoff could delete.
std::optional<Time> prune_before(DurableStore& vault, Time cutoff);

// The thread that keeps a store within its Retention. It takes no session's turn, so it holds no run up.
class RetentionThread {
 public:
  RetentionThread(DurableStore& vault, const Retention& retention);
  RetentionThread(const RetentionThread&) = delete;
  RetentionThread& operator=(const RetentionThread&) = delete;
  ~RetentionThread();

  // Throws TraceError if a pass has failed since the last call. It keeps trying all the same.
  void throw_if_failed();

 private:
  struct LastPass {
    std::chrono::steady_clock::time_point end{};
    std::chrono::nanoseconds time{0};
    std::uint64_t bytes_left = 0;
  };

  bool is_due(const LastPass& last) const;
  void work() noexcept;
  void tidy();

  DurableStore& vault_;
  const Retention retention_;
  std::mutex mutex_;
  std::condition_variable stop_;
  bool stopping_ = false;
  std::exception_ptr failure_;
  std::thread thread_;
};

}  // namespace cellflow::detail
