#include "runtime/calls/pending_call.hpp"

#include <cellflow/error.hpp>
#include <new>
#include <utility>

namespace cellflow::detail {

void PendingCall::answer(Value value) const noexcept {
  try {
    deliver_(*flight_, std::move(value));
  } catch (...) {
    fail(std::current_exception());
  }
}

void PendingCall::fail(const std::string& message) const {
  const std::exception_ptr error = std::make_exception_ptr(Error(secrets_.hidden_in_message(message)));
  fail(error);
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
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the call then runs to its own end
    }
  });
}

}  // namespace cellflow::detail
