#include "runtime/requests/rate_limiter.hpp"

#include <algorithm>
#include <cellflow/error.hpp>

namespace cellflow {
namespace detail {
namespace {

// A server counts a request when it arrives, and some take longer to arrive than others. So a window is made a little
// longer than its Rate says.
std::chrono::nanoseconds length_with_margin(const Rate& rate) noexcept {
  constexpr std::chrono::nanoseconds longest = std::chrono::years(100);
  const std::chrono::nanoseconds length = std::min(rate.per.nanoseconds(), longest);
  return length + std::min<std::chrono::nanoseconds>(length / 20, std::chrono::seconds(1));
}

const Rate& checked(const Rate& rate) {
  if (rate.count == 0 || rate.per.nanoseconds().count() == 0)
    throw Error("a Rate needs a count and a time that are above zero");
  return rate;
}

}  // namespace

RateLimiter::Window::Window(const Rate& rate) noexcept : most_(rate.count), length_(length_with_margin(rate)) {}

Instant RateLimiter::Window::next_room(Instant now) noexcept {
  while (!entries_.empty() && entries_.front().expiry <= now) {
    used_ -= entries_.front().amount;
    entries_.pop_front();
  }
  Instant room = now;
  std::uint64_t left = used_;
  for (const Entry& entry : entries_) {
    if (left < most_) break;
    left -= entry.amount;
    room = entry.expiry;
  }
  return room;
}

void RateLimiter::Window::add(std::uint64_t amount, Instant now) {
  amount = std::min(amount, UINT64_MAX - used_);
  if (entries_.empty() || now - entries_.back().first_use > length_ / 1000)
    entries_.push_back({.first_use = now, .expiry = now, .amount = 0});
  Entry& last = entries_.back();
  last.expiry = std::max(last.expiry, now + length_);
  last.amount += amount;
  used_ += amount;
}

RateLimiter::RateLimiter(const RateLimitOptions& options) {
  for (const Rate& rate : options.requests) requests_.emplace_back(checked(rate));
  for (const Rate& rate : options.tokens) tokens_.emplace_back(checked(rate));
}

Instant RateLimiter::try_start(Instant now) {
  const std::lock_guard lock(mutex_);
  Instant start = std::max(now, paused_until_);
  for (Window& window : requests_) start = std::max(start, window.next_room(now));
  for (Window& window : tokens_) start = std::max(start, window.next_room(now));
  if (start != now) return start;
  for (Window& window : requests_) window.add(1, now);
  return now;
}

void RateLimiter::add_tokens(std::uint64_t tokens, Instant now) {
  const std::lock_guard lock(mutex_);
  for (Window& window : tokens_) window.add(tokens, now);
}

void RateLimiter::pause_until(Instant time) noexcept {
  const std::lock_guard lock(mutex_);
  paused_until_ = std::max(paused_until_, time);
}

}  // namespace detail

RateLimit::RateLimit(const RateLimitOptions& options) : limiter_(std::make_shared<detail::RateLimiter>(options)) {}

void RateLimit::back_off_for(Duration time) const noexcept {
  limiter_->pause_until(detail::instant_after(time.nanoseconds()));
}

}  // namespace cellflow
