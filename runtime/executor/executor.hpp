// The executor runs Tasks on oneTBB, and knows nothing of graphs. Its interface is three classes:
//
//   Executor    owns the threads of one Runtime.
//   TaskGroup   holds the tasks of one run. Any thread can post() a task to it.
//   TaskRunner  is given to a running task. The task can spawn() another, and ask whether it should_yield().
#pragma once

#include <cellflow/detail/atomic.hpp>
#include <cstddef>
#include <cstdint>

#include "runtime/executor/arena.hpp"
#include "runtime/executor/dispatcher.hpp"
#include "runtime/executor/thread_cache.hpp"
#include "runtime/threads/thread_scope.hpp"
#include "state/containers/claim_list.hpp"
#include "trace/writer/trace_queue.hpp"

namespace cellflow::detail {

// Threads: any number.
class Executor {
 public:
  // `threads` is as for threads_in_force(). `trace_buffers` is null if the Runtime has no database.
  Executor(const ThreadOwner& owner, std::size_t threads, ClaimList<TraceQueue::Buffer>* trace_buffers)
      : owner_(owner), trace_buffers_(trace_buffers), arena_(threads), dispatcher_(owner, arena_) {}

  // A thread holds one of these while it runs tasks. None may outlive the Executor.
  using CacheClaim = ClaimList<ThreadCache>::Claim;
  ClaimList<ThreadCache>& caches() noexcept { return caches_; }

  std::size_t threads() const noexcept { return arena_.threads(); }

  // Returns once the Executor's threads have left every task. Every TaskGroup must have been closed.
  void stop() noexcept {
    while (guests_.load(std::memory_order_acquire) != 0) let_others_run();  // Acquire: see ~Guest().
    dispatcher_.stop();
  }

  // Whether it has used threads in this process, and whether it has in a parent, from which fork() has copied it.
  bool has_threads() const noexcept {
    return dispatcher_.started().is_of_this_process() || arena_.used().is_of_this_process();
  }
  bool is_inherited() const noexcept { return dispatcher_.is_inherited(); }

 private:
  friend class TaskGroup;
  friend class TaskRunner;

  // Makes stop() wait for a thread that is not one of the Executor's. It must be made while some group is open.
  class Guest {
   public:
    // Relaxed: the closing of that group orders this before stop().
    explicit Guest(Executor& executor) noexcept : count_(executor.guests_) {
      count_.fetch_add(1, std::memory_order_relaxed);
    }
    Guest(const Guest&) = delete;
    Guest& operator=(const Guest&) = delete;
    // Release: all that the guest did comes before the Executor's destruction.
    ~Guest() { count_.fetch_sub(1, std::memory_order_release); }

   private:
    Atomic<std::size_t>& count_;
  };

  const ThreadOwner& owner_;
  ClaimList<TraceQueue::Buffer>* const trace_buffers_;
  ClaimList<ThreadCache> caches_;
  Arena arena_;
  Dispatcher dispatcher_;
  alignas(cache_line) Atomic<std::size_t> guests_{0};
  alignas(cache_line) Atomic<std::uint64_t> unreserved_span_ids_{1};
};

}  // namespace cellflow::detail
