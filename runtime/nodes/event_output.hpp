#pragma once

#include <atomic>
#include <cellflow/node_event.hpp>
#include <exception>

#include "runtime/threads/stop_state.hpp"

namespace cellflow::detail {

// Passes a run's events to its callback. If that throws, or an event cannot be made, the run is stopped.
//
// Threads: any number may call send(), until the run's last node has ended.
class EventOutput {
 public:
  EventOutput(const EventCallback& callback, StopState& stop) noexcept : callback_(callback), stop_(stop) {}

  // `make` returns a NodeEvent.
  template <class Make>
  void send(Make make) noexcept {
    // Relaxed, in both: the flag only chooses who writes the error, and the end of the run orders that before its read.
    if (has_failed_.load(std::memory_order_relaxed)) return;
    try {
      callback_(make());
    } catch (...) {
      if (has_failed_.exchange(true, std::memory_order_relaxed)) return;
      error_ = std::current_exception();
      stop_.request(StopState::Reason::cancel);
    }
  }

  // Is for the end of the run.
  void throw_if_failed() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  const EventCallback& callback_;
  StopState& stop_;
  std::atomic<bool> has_failed_{false};
  std::exception_ptr error_;
};

}  // namespace cellflow::detail
