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

// Knows of every run that a Runtime has accepted, to count them and to stop them when it shuts down. A call of run()
// has a desk of its own, so it writes no line that another thread's call writes.
//
// Threads:  any number.
// Progress: lock-free, apart from drain().
class RunRegistry {
  struct Entry {
    std::atomic<StopState*> halt{nullptr};  // drain() takes it out while it uses it
    Counters counters;
  };

 public:
  // One call of run(), from before it touches the Runtime until after.
  class Registration {
   public:
    explicit Registration(RunRegistry& intake) : desk_(intake.desks_), halt_(intake.shutdown_token_) {}
    Registration(const Registration&) = delete;
    Registration& operator=(const Registration&) = delete;
    ~Registration();

    Counters& counters() const noexcept { return desk_->counters; }
    std::uint32_t index() const noexcept { return desk_.index(); }
    StopState& halt() noexcept { return halt_; }

    // Once the StopState is set up.
    void let_shutdown_stop_it() noexcept {
      desk_->halt.store(&halt_, std::memory_order_release);  // Release: publishes the StopState to drain().
      shown_ = true;
    }

   private:
    ClaimList<Entry>::Claim desk_;
    StopState halt_;
    bool shown_ = false;
  };

  RunRegistry() = default;

  // Comes after a Registration begins, or after enter(). Throws ShuttingDown. A run that is being drained may start
  // others.
  void check_open(bool nested) const {
    // Sequentially consistent, as is drain(): either this sees the phase, or drain() sees the desk or the count.
    const Phase phase = phase_.load(std::memory_order_seq_cst);
    if (phase != Phase::open && (phase == Phase::closed || !nested)) refuse();
  }

  // Around a submitted run, which follows shutdown_token() and counts in shared_counters().
  void enter() noexcept { submitted_.fetch_add(1, std::memory_order_seq_cst); }  // See check_open().
  void leave() noexcept { submitted_.fetch_sub(1, std::memory_order_release); }  // Release: pairs with is_empty().
  const std::stop_token& shutdown_token() const noexcept { return shutdown_token_; }
  Counters& shared_counters() noexcept { return shared_counters_; }

  // Refuses new runs, and returns once none is left. After `grace` it stops them.
  void drain(std::chrono::nanoseconds grace) noexcept;

  void add_to(RuntimeStats& stats) const noexcept;

 private:
  enum class Phase : std::uint8_t { open, draining, closed };

  [[noreturn]] static void refuse();
  bool is_empty() const noexcept;
  void stop_all() noexcept;

  ClaimList<Entry> desks_;
  std::atomic<Phase> phase_{Phase::open};
  std::stop_source shutdown_ = make_stop_source();
  const std::stop_token shutdown_token_ = shutdown_.get_token();

  alignas(cache_line) std::atomic<std::size_t> submitted_{0};
  Counters shared_counters_{true};
};

}  // namespace cellflow::detail
