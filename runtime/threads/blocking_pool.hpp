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

// Plain threads for blocking nodes, sources and sinks. A thread starts when a job needs one, and ends after it has
// been idle for a while.
//
// At most `limit` jobs run at once, with one exception. A job can be stalled in a nested run, which itself waits for
// another job. For each stalled job, one more job may run, if it is of a kind that a stalled job can be waiting for.
//
// Threads:  any number.
// Progress: a mutex.
class BlockingPool final : private StallHandler {
 public:
  class Job {
   public:
    struct Settings {
      const void* owner = nullptr;  // the jobs of different owners, such as runs, take turns
      HeldPermits permits{};
      femode_t float_mode{};
      bool awaited = false;    // whether a stalled job may be waiting for this one
      bool is_urgent = false;  // whether it goes ahead of the jobs that are waiting
    };

    Job() = default;
    Job(const Job&) = delete;
    Job& operator=(const Job&) = delete;
    virtual ~Job() = default;

    virtual void work() noexcept = 0;

    // Is called after work(), when the thread already counts as free. So a job that this one submits here does not
    // start another thread.
    virtual void finish() noexcept = 0;

    Settings settings;  // must not change while the job is in the pool

   private:
    friend class BlockingPool;
    std::optional<FairQueue<std::shared_ptr<Job>>::Position> position_;
  };

  BlockingPool(const ThreadOwner& owner, std::size_t limit) noexcept : owner_(owner), limit_(limit) {}
  BlockingPool(const BlockingPool&) = delete;
  BlockingPool& operator=(const BlockingPool&) = delete;
  ~BlockingPool() { stop(); }

  // Throws std::system_error if the pool has no thread and none can be started.
  void submit(const std::shared_ptr<Job>& job);

  // Takes the job out of the queue. Returns true if it had not begun, and so never will.
  bool withdraw(Job& job) noexcept;

  // Whether a job is waiting for a thread. Relaxed: it is only a hint to give a thread up.
  bool has_waiting() const noexcept { return has_waiting_.load(std::memory_order_relaxed); }

  // Returns once every job has finished.
  void stop() noexcept;

  const ProcessMark& started() const noexcept { return threads_.started(); }

 private:
  void thread_stalled() noexcept override;
  void thread_returned() noexcept override;
  void work() noexcept;

  // The caller of the functions below holds mutex_.
  std::size_t startable_jobs() const noexcept;
  void provide_threads();
  std::shared_ptr<Job> wait_for_job(std::unique_lock<std::mutex>& lock) noexcept;
  void note_removed(Job& job) noexcept;

  const ThreadOwner& owner_;
  const std::size_t limit_;
  std::atomic<bool> has_waiting_{false};

  std::mutex mutex_;
  std::condition_variable changed_;
  FairQueue<std::shared_ptr<Job>> queue_;
  std::size_t awaited_jobs_ = 0;  // among those in the queue
  std::size_t running_jobs_ = 0;
  std::size_t stalled_jobs_ = 0;  // among those that are running
  std::size_t free_threads_ = 0;
  bool stopping_ = false;
  ThreadGroup threads_{"cellflow-block"};
};

}  // namespace cellflow::detail
