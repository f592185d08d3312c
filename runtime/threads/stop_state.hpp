#pragma once

#include <cellflow/detail/atomic.hpp>
#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>

#include "runtime/threads/timers.hpp"

namespace cellflow::detail {

// Whether, and why, some work should stop: a run, or one attempt at a loop, branch or subgraph that has a timeout.
// The same word says whether steps must be recorded, so that the scheduler's inner loop reads only one.
//
// Threads: any number, apart from setting up and disconnect().
class StopState {
 public:
  enum class Reason : std::uint8_t { none, cancel, deadline, timeout, shutdown };

  // With no token of its own, which costs nothing. Only a shutdown may stop it, and that requests `shutdown` too.
  explicit StopState(const std::stop_token& shutdown) noexcept : token_(&shutdown) {}
  StopState(const StopState&) = delete;
  StopState& operator=(const StopState&) = delete;
  ~StopState() { disconnect(); }

  // Each gives it a token of its own.
  void own_a_token();
  void follow(const std::stop_token& caller);
  void follow_shutdown(const std::stop_token& shutdown);
  void follow(const StopState& outer);
  void expire_at(Timers& timers, Instant time, Reason reason);

  // Once it returns, no thread is stopping this StopState through any of those, and none will.
  void disconnect() noexcept {
    if (links_) disconnect_links();
  }

  // The first reason stands. Callbacks on the token run on this thread.
  void request(Reason reason) noexcept;

  // Relaxed throughout: the word publishes nothing, and a stop may be seen a node late. Whoever learns of the stop
  // through the token is ordered after the word's change by the token.
  void demand_care() noexcept { word_.fetch_or(care_flag, std::memory_order_relaxed); }
  bool needs_care() const noexcept { return word_.load(std::memory_order_relaxed) != 0; }
  bool stopped() const noexcept { return reason() != Reason::none; }
  Reason reason() const noexcept { return static_cast<Reason>(word_.load(std::memory_order_relaxed) & ~care_flag); }

  // The same, for a node that has thrown: it may have seen a token that this StopState has yet to hear from.
  Reason reason_by_now() const noexcept;

  const std::stop_token& token() const noexcept { return *token_; }

 private:
  static constexpr std::uint8_t care_flag = 0x80;

  struct Relay {
    void operator()() const noexcept { halt->request(outer != nullptr ? outer->reason_by_now() : reason); }

    StopState* halt;
    Reason reason;
    const StopState* outer = nullptr;
  };

  struct Links {
    Links() noexcept(false);

    std::stop_source source;
    std::stop_token token = source.get_token();
    std::stop_token caller;
    const StopState* outer = nullptr;
    std::optional<std::stop_callback<Relay>> from_above;  // the caller, or the outer StopState
    std::optional<std::stop_callback<Relay>> from_shutdown;
    std::optional<Timer> timer;
  };

  void disconnect_links() noexcept;

  Atomic<std::uint8_t> word_{0};
  const std::stop_token* token_;
  std::unique_ptr<Links> links_;
};

// A source with a state of its own. It is made here because g++ 12 warns falsely wherever that is inlined.
std::stop_source make_stop_source();

}  // namespace cellflow::detail
