#pragma once

#include <cellflow/value.hpp>
#include <chrono>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "runtime/calls/event_loop.hpp"
#include "runtime/calls/secrets.hpp"
#include "runtime/requests/request.hpp"

namespace cellflow::detail {

// One request to a program, a server or a function, for one record or for a batch of them. It counts towards its node's
// `concurrency` until it is destroyed, so a program that is being terminated still does. If nothing has ended it by
// then, it fails.
//
// Threads: one at a time.
class PendingCall final : public std::enable_shared_from_this<PendingCall> {
 public:
  // Gives each of the flight's requests its part of the answer. If it throws, they all fail.
  using Deliver = std::function<void(const Flight& flight, Value answer)>;

  // The flight keeps the plan alive, and with it the secrets.
  PendingCall(std::shared_ptr<Flight> flight, const Secrets& secrets, Deliver deliver) noexcept
      : flight_(std::move(flight)), secrets_(secrets), deliver_(std::move(deliver)) {}

  // The first of these functions to be called ends the call. An exception must have no secret in it.
  void answer(Value value) const noexcept;
  void fail(const std::string& message) const;
  void fail(const std::exception_ptr& error) const noexcept { flight_->fail(error); }
  void time_out() const noexcept { flight_->time_out(); }

  // The node's clock runs only once the call has what it needs, so that a wait for this process's own resources does
  // not count. Zero means no limit.
  std::chrono::nanoseconds timeout() const noexcept { return flight_->timeout(); }

  const std::stop_token& stop_token() const noexcept { return flight_->stop_token(); }
  NodeContext& node_context() const noexcept { return flight_->node_context(); }
  const Flight& flight() const noexcept { return *flight_; }

  // Has the loop call `handler` if the call is stopped. A later call replaces the handler, and a null one removes it.
  // It must be called on the loop's thread.
  void when_stopped(EventLoop& loop, std::function<void()> handler);

 private:
  const std::shared_ptr<Flight> flight_;
  const Secrets& secrets_;
  const Deliver deliver_;
  std::function<void()> stop_handler_;
  std::optional<std::stop_callback<std::function<void()>>> on_stop_;
};

}  // namespace cellflow::detail
