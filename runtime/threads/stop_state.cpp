#include "runtime/threads/stop_state.hpp"

namespace cellflow::detail {

[[gnu::noinline]] std::stop_source make_stop_source() { return {}; }

StopState::Links::Links() noexcept(false) : source(make_stop_source()) {}

void StopState::own_a_token() {
  if (links_) return;
  links_ = std::make_unique<Links>();
  token_ = &links_->token;
}

void StopState::follow(const std::stop_token& caller) {
  own_a_token();
  links_->caller = caller;
  links_->from_above.emplace(caller, Relay{this, Reason::cancel});
}

void StopState::follow(const StopState& outer) {
  own_a_token();
  links_->outer = &outer;
  links_->from_above.emplace(outer.token(), Relay{this, Reason::none, &outer});
}

void StopState::expire_at(Timers& timers, Instant time, Reason reason) {
  own_a_token();
  if (time <= std::chrono::steady_clock::now()) {
    request(reason);
  } else {
    links_->timer.emplace(timers, time, Relay{this, reason});
  }
}

void StopState::disconnect_links() noexcept {
  links_->timer.reset();
  links_->from_above.reset();
}

void StopState::request(Reason reason) noexcept {
  std::uint8_t none = 0;
  // Relaxed: see reason().
  if (!reason_.compare_exchange_strong(none, static_cast<std::uint8_t>(reason), std::memory_order_relaxed)) return;
  if (!links_) return;
  // A callback can wake the work, which may then end and destroy this StopState before request_stop() has returned.
  // So the request goes through a copy of the source.
  std::stop_source source = links_->source;
  source.request_stop();
}

StopState::Reason StopState::reason_by_now() const noexcept {
  if (stopped()) return reason();
  if (first_at_shutdown_ != nullptr && first_at_shutdown_->stopped()) return Reason::shutdown;
  if (!links_) return token().stop_requested() ? Reason::shutdown : Reason::none;
  if (links_->outer != nullptr) return links_->outer->reason_by_now();
  return links_->caller.stop_requested() ? Reason::cancel : Reason::none;
}

}  // namespace cellflow::detail
