#pragma once

#include <atomic>
#include <cellflow/stats.hpp>
#include <chrono>
#include <cstdint>
#include <stop_token>

#include "runtime/host/counters.hpp"
#include "runtime/threads/stop_state.hpp"
#include "state/containers/claim_list.hpp"

namespace cellflow::detail {

// Knows of every run that a Runtime has accepted, in order to count them and to stop them when it shuts down. Each call
// of run() claims an Entry of its own, so it writes no cache line that another thread's call writes.
//
// Threads:  any number.
// Progress: lock-free, apart from drain().
class RunRegistry {
  struct Entry {
    std::atomic<StopState*> stop{nullptr};  // drain() takes the pointer out for as long as it uses it
    Counters counters;
  };

 public:
  // Registers one call of run(). It must live from before the call touches the Runtime until after.
  class Registration {
   public:
    explicit Registration(RunRegistry& registry) : entry_(registry.entries_), stop_(registry.shutdown_token_) {}
    Registration(const Registration&) = delete;
    Registration& operator=(const Registration&) = delete;
    ~Registration();

    Counters& counters() const noexcept { return entry_->counters; }
    std::uint32_t index() const noexcept { return entry_.index(); }
    StopState& stop() noexcept { return stop_; }

    // Is called once the StopState is set up.
    void let_shutdown_stop_it() noexcept {
      entry_->stop.store(&stop_, std::memory_order_release);  // Release: publishes the StopState to drain().
      published_ = true;
    }

   private:
    ClaimList<Entry>::Claim entry_;
    StopState stop_;
    bool published_ = false;
  };

  RunRegistry() = default;

  // Throws ShuttingDown if the run may not start. While the Runtime drains, its runs may still start nested ones. The
  // run must have been registered first, by a Registration or by enter().
  void check_open(bool nested) const {
    // Sequentially consistent, as is drain(): either this sees the new phase, or drain() sees the run's registration.
    const Phase phase = phase_.load(std::memory_order_seq_cst);
    if (phase != Phase::open && (phase == Phase::closed || !nested)) refuse();
  }

  // A submitted run is registered between these two calls. It follows shutdown_token(), and counts in
  // shared_counters().
  void enter() noexcept { submitted_.fetch_add(1, std::memory_order_seq_cst); }  // See check_open().
  void leave() noexcept { submitted_.fetch_sub(1, std::memory_order_release); }  // Release: pairs with is_empty().
  const std::stop_token& shutdown_token() const noexcept { return shutdown_token_; }
  Counters& shared_counters() noexcept { return shared_counters_; }

  // Refuses new runs, and returns once no run is left. It stops those that are still going after `grace`.
  void drain(std::chrono::nanoseconds grace) noexcept;

  void add_to(RuntimeStats& stats) const noexcept;

 private:
  enum class Phase : std::uint8_t { open, draining, closed };

  [[noreturn]] static void refuse();
  bool is_empty() const noexcept;
  void stop_all() noexcept;

  ClaimList<Entry> entries_;
  std::atomic<Phase> phase_{Phase::open};
  std::stop_source shutdown_ = make_stop_source();
  const std::stop_token shutdown_token_ = shutdown_.get_token();

  alignas(cache_line) std::atomic<std::size_t> submitted_{0};
  Counters shared_counters_{true};
};

}  // namespace cellflow::detail
