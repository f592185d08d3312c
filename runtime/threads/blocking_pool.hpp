#pragma once

#include <atomic>
#include <cfenv>
#include <condition_variable>
#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>

#include "runtime/threads/fair_queue.hpp"
#include "runtime/threads/thread_group.hpp"
#include "runtime/threads/thread_scope.hpp"

namespace cellflow::detail {

// Plain threads for blocking nodes, sources and sinks. They start as they are needed, and end when they are not.
//
// At most `limit` jobs run at once. But a job can be stuck in a nested run, which waits for another job. For each
// that is, one more job may run, if it is of a kind that others can be waiting for.
//
// Threads:  any number.
// Progress: a mutex.
class BlockingPool final : private StallHandler {
 public:
  class Job {
   public:
    struct Terms {
      const void* run = nullptr;  // runs take turns
      HeldPermits holdings{};
      femode_t float_mode{};
      bool awaited = false;  // a stuck job may be waiting for it
    };

    Job() = default;
    Job(const Job&) = delete;
    Job& operator=(const Job&) = delete;
    virtual ~Job() = default;

    virtual void work() noexcept = 0;

    // After work(), with its thread already counted as free, so that the job that it leads to starts no other.
    virtual void finish() noexcept = 0;

    Terms terms;  // not changed while it is in the pool

   private:
    friend class BlockingPool;
    std::optional<FairQueue<std::shared_ptr<Job>>::Position> position_;
  };

  BlockingPool(const Engine& engine, std::size_t limit) noexcept : engine_(engine), limit_(limit) {}
  BlockingPool(const BlockingPool&) = delete;
  BlockingPool& operator=(const BlockingPool&) = delete;
  ~BlockingPool() { stop(); }

  // Throws std::system_error if there is no thread and none can be started.
  void submit(const std::shared_ptr<Job>& job);

  // Whether the job had not begun, and now never will.
  bool withdraw(Job& job) noexcept;

  // Relaxed: a hint.
  bool has_waiting() const noexcept { return has_waiting_.load(std::memory_order_relaxed); }

  // Returns once every job has finished.
  void stop() noexcept;

 private:
  void thread_stalled() noexcept override;
  void thread_returned() noexcept override;

  std::size_t startable() const noexcept;
  void staff();
  void note_removed(Job& job) noexcept;
  void work() noexcept;

  const Engine& engine_;
  const std::size_t limit_;
  std::atomic<bool> has_waiting_{false};

  std::mutex mutex_;
  std::condition_variable changed_;
  FairQueue<std::shared_ptr<Job>> queue_;
  std::size_t awaited_ = 0;  // of the queue's jobs
  std::size_t running_ = 0;
  std::size_t stalled_ = 0;  // of those running
  std::size_t free_ = 0;     // threads
  bool stopping_ = false;
  ThreadGroup crew_{"cellflow-block"};
};

}  // namespace cellflow::detail
