#pragma once

#include <cellflow/completion.hpp>
#include <cellflow/value.hpp>
#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>

#include "runtime/calls/event_loop.hpp"

namespace cellflow::detail {

// One attempt at an exec or worker node. It holds the node's permit until it has ended, or, if it is stopped, until it
// is destroyed. So a program that is being terminated still counts towards the node's `concurrency`.
//
// Threads: one at a time.
class PendingCall final : public CompletionBase, public std::enable_shared_from_this<PendingCall> {
 public:
  // Turns a program's answer into the node's value.
  using Finish = std::function<Value(Value answer, NodeContext& context)>;

  PendingCall(NodeContext& context, Finish finish) noexcept : CompletionBase(context), finish_(std::move(finish)) {}

  void answer(Value value) const noexcept;

  // The node's clock runs only from here on, so that a wait for this process's own resources does not count.
  using CompletionBase::time_out;
  using CompletionBase::timeout;

  // Has the loop call `handler` if the attempt is stopped. A later call replaces the handler, and a null one removes
  // it. It must be called on the loop's thread.
  void when_stopped(EventLoop& loop, std::function<void()> handler);

 private:
  Finish finish_;
  std::function<void()> stop_handler_;
  std::optional<std::stop_callback<std::function<void()>>> on_stop_;
};

}  // namespace cellflow::detail
