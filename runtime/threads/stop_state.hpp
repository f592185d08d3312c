#pragma once

#include <cellflow/detail/atomic.hpp>
#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>

#include "runtime/threads/timers.hpp"

namespace cellflow::detail {

// Says whether some work should stop, and why. A run has one. So has each attempt at a loop, branch or subgraph that
// has a policy, so that its timeout stops only that attempt, and so has each arm of a race.
//
// Threads: one sets it up and disconnects it. Any number may call the rest.
class StopState {
 public:
  enum class Reason : std::uint8_t { none, cancel, deadline, timeout, shutdown, lost_race };

  // A new StopState borrows the token `shutdown`, which costs nothing. Until it has a token of its own, token() tells
  // of no stop but a shutdown.
  explicit StopState(const std::stop_token& shutdown) noexcept : token_(&shutdown) {}
  StopState(const StopState&) = delete;
  StopState& operator=(const StopState&) = delete;
  ~StopState() { disconnect(); }

  // Each of these gives the StopState a token of its own. All but the first also connect a cause of a stop.
  void own_a_token();
  void follow(const std::stop_token& caller);
  void follow(const StopState& outer);
  void expire_at(Timers& timers, Instant time, Reason reason);

  // A shutdown stops `first` before it stops any other StopState. So reason_by_now() can learn of it there.
  void expect_shutdown_at(const StopState& first) noexcept { first_at_shutdown_ = &first; }

  // Once this returns, none of those causes is stopping the StopState on any thread, and none will.
  void disconnect() noexcept {
    if (links_) disconnect_links();
  }

  // Only the first request counts. The callbacks on the token run on the calling thread.
  void request(Reason reason) noexcept;

  // Relaxed: the reason publishes nothing, and a stop may be seen one node late. A thread that learns of the stop
  // through the token is ordered after the change by the token itself.
  Reason reason() const noexcept { return static_cast<Reason>(reason_.load(std::memory_order_relaxed)); }
  bool stopped() const noexcept { return reason() != Reason::none; }

  // The flag is not 0 once stopped() is true. A loop in a public header can watch it without knowing this class.
  const Atomic<std::uint8_t>& flag() const noexcept { return reason_; }

  // As reason(), but it also looks at the tokens that this StopState follows. A node that has thrown may have seen one
  // of them before the news has reached this StopState.
  Reason reason_by_now() const noexcept;

  const std::stop_token& token() const noexcept { return *token_; }

 private:
  // The callback that passes a stop on to `target`, with the reason of `outer` if there is one.
  struct Relay {
    void operator()() const noexcept { target->request(outer != nullptr ? outer->reason_by_now() : reason); }

    StopState* target;
    Reason reason;
    const StopState* outer = nullptr;
  };

  struct Links {
    Links() noexcept(false);

    std::stop_source source;
    std::stop_token token = source.get_token();
    std::stop_token caller;
    const StopState* outer = nullptr;
    std::optional<std::stop_callback<Relay>> from_above;  // from the caller's token, or from the outer StopState
    std::optional<Timer> timer;
  };

  void disconnect_links() noexcept;

  Atomic<std::uint8_t> reason_{0};  // a Reason
  const std::stop_token* token_;
  const StopState* first_at_shutdown_ = nullptr;
  std::unique_ptr<Links> links_;
};

// Returns a new std::stop_source. This is a function because g++ 12 warns falsely wherever the constructor is inlined.
std::stop_source make_stop_source();

}  // namespace cellflow::detail
