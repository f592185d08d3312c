#pragma once

#include <atomic>
#include <cellflow/completion.hpp>
#include <cellflow/value.hpp>
#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <stop_token>
#include <vector>

#include "runtime/requests/request_queue.hpp"

namespace cellflow::detail {

class Flight;

// What a Request needs to know of its attempt.
struct RequestSettings {
  std::shared_ptr<RequestQueue> queue;  // null if the node has no Route
  BlockingPool::Job::Settings job;
};

// One attempt at an asynchronous node that asks for something, alone or in a batch. A subclass says how requests are
// sent. The attempt holds its permits until it has ended or, if it is stopped, until its Request is destroyed.
//
// Threads: one at a time.
class Request : public CompletionBase, public Waiter {
 public:
  // Must be called inside the node's function.
  explicit Request(NodeContext& context);

  // Sends the request through its node's queue, or at once if the node has no Route.
  static void submit(const std::shared_ptr<Request>& request) noexcept;

  // These two end the attempt without a value. The timer's thread may call expire() while send() is at work.
  virtual void refuse(const std::exception_ptr& error) noexcept { fail(error); }
  virtual void expire() noexcept { time_out(); }

  // The node's clock runs only once the request is sent. Zero means no limit.
  using CompletionBase::timeout;

 protected:
  // Is called on the first request of a flight. If it throws, every request of the flight fails.
  virtual void send(const std::shared_ptr<Flight>& flight) = 0;

  void publish(Value value) const noexcept;

 private:
  class PoolJob;

  Request(NodeContext& context, RequestSettings settings);

  void depart(Group group, Place place) noexcept final;
  bool is_cut_off() const noexcept final { return is_unwanted(); }
  void turn_away(const std::exception_ptr& error) noexcept final;
  void send_or_fail(const std::shared_ptr<Flight>& flight) noexcept;

  std::shared_ptr<RequestQueue> own_queue_;              // null if the node has no Route
  std::optional<BlockingPool::Job::Settings> settings_;  // only if it is sent on the blocking pool
};

// The requests that are sent together, as one call. It counts towards its Route's concurrency until it is destroyed.
//
// Threads: one at a time.
class Flight {
 public:
  Flight(const Waiter::Group& group, Waiter::Place place);

  // All are of the same class, and there is at least one.
  const std::vector<std::shared_ptr<Request>>& requests() const noexcept { return requests_; }

  // The first request's span takes what is reported about the flight as a whole.
  NodeContext& node_context() const noexcept { return requests_.front()->node_context(); }
  std::chrono::nanoseconds timeout() const noexcept { return requests_.front()->timeout(); }

  // Stop is requested once every request has been stopped.
  const std::stop_token& stop_token() const noexcept { return token_; }

  void fail(const std::exception_ptr& error) const noexcept;
  void time_out() const noexcept;

  // A user's function sees only the first request's stop token. If that one was stopped, the function may have left
  // its work unfinished. So this then submits the other requests again, and returns true.
  bool starts_over_if_first_is_stopped() const noexcept;

 private:
  void note_stopped_request() noexcept;

  Waiter::Place place_;  // declared first, so that it is freed last
  std::vector<std::shared_ptr<Request>> requests_;
  std::stop_source source_{std::nostopstate};
  std::stop_token token_;
  std::atomic<std::size_t> unstopped_;
  std::list<std::stop_callback<std::function<void()>>> on_stop_;
};

}  // namespace cellflow::detail
