#pragma once

#include <cellflow/rate_limit.hpp>
#include <chrono>
#include <cstdint>
#include <deque>
#include <mutex>
#include <vector>

#include "runtime/threads/timers.hpp"

namespace cellflow::detail {

// Keeps the account of a RateLimit. It only says when a request may start; a RequestQueue does the waiting.
//
// Threads:  any number.
// Progress: a mutex.
class RateLimiter {
 public:
  explicit RateLimiter(const RateLimitOptions& options);

  // If a request may start at `now`, this counts it and returns `now`. Otherwise it returns when to ask again.
  Instant try_start(Instant now);

  void add_tokens(std::uint64_t tokens, Instant now);
  void pause_until(Instant time) noexcept;

 private:
  // What has been used during the last stretch of one Rate's time.
  class Window {
   public:
    explicit Window(const Rate& rate) noexcept;

    // Returns the first time, from `now` on, at which less than the Rate's count is in the window.
    Instant next_room(Instant now) noexcept;
    void add(std::uint64_t amount, Instant now);

   private:
    // Uses that are close in time share an entry, so a window has about a thousand entries at most.
    struct Entry {
      Instant first_use;
      Instant expiry;  // when the last of its uses leaves the window
      std::uint64_t amount;
    };

    std::uint64_t most_;
    std::chrono::nanoseconds length_;
    std::deque<Entry> entries_;
    std::uint64_t used_ = 0;
  };

  std::mutex mutex_;
  std::vector<Window> requests_;
  std::vector<Window> tokens_;
  Instant paused_until_ = Instant::min();
};

}  // namespace cellflow::detail
