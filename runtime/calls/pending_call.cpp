#include "runtime/calls/pending_call.hpp"

#include <exception>
#include <new>
#include <utility>

namespace cellflow::detail {

void PendingCall::answer(Value value) const noexcept {
  try {
    Slot output;
    output.publish(finish_(std::move(value), node_context()));
    succeed(&output);
  } catch (...) {
    fail(std::current_exception());
  }
}

void PendingCall::when_stopped(EventLoop& loop, std::function<void()> handler) {
  stop_handler_ = std::move(handler);
  if (!stop_handler_) return;
  const auto call_handler = [weak = weak_from_this()] {
    const std::shared_ptr<PendingCall> call = weak.lock();
    if (call && call->stop_handler_) std::exchange(call->stop_handler_, nullptr)();
  };
  on_stop_.emplace(stop_token(), [&loop, call_handler] {
    try {
      loop.post(call_handler);
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the program then runs to its own end
    }
  });
}

}  // namespace cellflow::detail
