#pragma once

#include <cellflow/detail/atomic.hpp>
#include <cellflow/stats.hpp>
#include <chrono>
#include <cstdint>
#include <optional>
#include <stop_token>

#include "runtime/executor/executor.hpp"
#include "runtime/host/counters.hpp"
#include "runtime/host/shutdown_hook.hpp"
#include "runtime/threads/stop_state.hpp"
#include "state/containers/claim_list.hpp"

namespace cellflow::detail {

// Knows of every run that a Runtime has accepted, in order to count them and to stop them when it shuts down. Each
// thread claims an Entry of its own, so it writes no count that another thread writes.
//
// Threads:  any number.
// Progress: lock-free, apart from drain().
class RunRegistry {
  struct Entry {
    std::optional<Executor::CacheClaim> cache;  // is kept from run to run, so that run() makes only one claim
    ShutdownHook hook_of_call;
    Counters counters;
    HookPool hooks_of_submitted;
    Atomic<std::uint64_t> submitted{0};
    Atomic<std::uint64_t> ended{0};  // submitted runs that ended here, wherever they were submitted
  };

 public:
  // Keeps drain() from returning. A thread has one for the whole of run() or submit(), and while it ends a submitted
  // run.
  class Registration {
   public:
    explicit Registration(RunRegistry& registry) : entry_(registry.entries_) {}

    Counters& counters() const noexcept { return entry_->counters; }
    std::uint32_t index() const noexcept { return entry_.index(); }
    const Executor::CacheClaim& cache_in(Executor& executor) const {
      // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the check does not follow entry_
      return entry_->cache ? *entry_->cache : entry_->cache.emplace(executor.caches());
    }
    ShutdownHook& hook_of_call() const noexcept { return entry_->hook_of_call; }
    ShutdownHook& find_hook_for_submitted() const { return entry_->hooks_of_submitted.find_free(); }

    // A submitted run keeps drain() from returning between these two calls.
    void count_submitted() const noexcept { add_one(entry_->submitted); }
    void count_ended() const noexcept { add_one(entry_->ended); }

   private:
    // The load is relaxed, since only the entry's holder writes. Release: pairs with the acquire in sum_of().
    static void add_one(Atomic<std::uint64_t>& count) noexcept {
      count.store(count.load(std::memory_order_relaxed) + 1, std::memory_order_release);
    }

    ClaimList<Entry>::Claim entry_;
  };

  RunRegistry() = default;

  // Throws ShuttingDown if the run may not start. While the Runtime drains, its runs may still start nested ones. The
  // calling thread must have a Registration.
  void check_open(bool nested) const {
    // Sequentially consistent, as is drain(): either this sees the new phase, or drain() sees the Registration.
    const Phase phase = phase_.load(std::memory_order_seq_cst);
    if (phase != Phase::open && (phase == Phase::closed || !nested)) refuse();
  }

  // Whether drain() has begun to stop the runs. Relaxed: a run that misses it is stopped through its hook.
  bool is_stopping_runs() const noexcept { return is_stopping_runs_.load(std::memory_order_relaxed); }

  const std::stop_token& shutdown_token() const noexcept { return shutdown_token_; }

  // All calls of run() that nothing but a shutdown can stop share this StopState, and so need no hook.
  StopState& shared_stop() noexcept { return shared_stop_; }

  // These are for a submitted run under a cap, which any thread may admit.
  Counters& shared_counters() noexcept { return shared_counters_; }

  // Refuses new runs, and returns once no run is left. It stops those that are still going after `grace`.
  void drain(std::chrono::nanoseconds grace) noexcept;

  void add_to(RuntimeStats& stats) const noexcept;

 private:
  enum class Phase : std::uint8_t { open, draining, closed };

  [[noreturn]] static void refuse();
  std::uint64_t sum_of(Atomic<std::uint64_t> Entry::* count) const noexcept;
  bool is_empty() const noexcept;
  void stop_all() noexcept;

  ClaimList<Entry> entries_;
  Atomic<Phase> phase_{Phase::open};
  Atomic<bool> is_stopping_runs_{false};
  std::stop_source shutdown_ = make_stop_source();
  const std::stop_token shutdown_token_ = shutdown_.get_token();
  StopState shared_stop_{shutdown_token_};

  alignas(cache_line) Counters shared_counters_{true};
};

}  // namespace cellflow::detail
