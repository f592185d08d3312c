#pragma once

#include <cellflow/duration.hpp>
#include <cstdint>
#include <memory>
#include <vector>

namespace cellflow {

namespace detail {
class GraphBuilder;
class RateLimiter;
}  // namespace detail

// At most `count` in any stretch of time that is `per` long.
struct Rate {
  std::uint64_t count;
  Duration per;
};

struct RateLimitOptions {
  std::vector<Rate> requests{};

  // Tokens are those that nodes give to NodeContext::report_usage(). They are known only afterwards, so the requests
  // that are in flight can take a window over its count.
  std::vector<Rate> tokens{};
};

// A limit on how often nodes start. Copies share it, over all graphs, runs and Runtimes.
//
//   const RateLimit api({.requests = {{500, 1min}}, .tokens = {{200'000, 1min}}});
//   g.node("ask", ask, question).blocking().rate_limit(api);
//
// Threads: any number.
class RateLimit {
 public:
  // Throws Error for a Rate whose count or time is not above zero.
  explicit RateLimit(const RateLimitOptions& options);

  // There is no move, so no RateLimit is ever empty.
  RateLimit(const RateLimit&) = default;
  RateLimit& operator=(const RateLimit&) = default;

  // Lets nothing start for this long, as a server's Retry-After asks. It never shortens an earlier back-off.
  void back_off_for(Duration time) const noexcept;

 private:
  friend class detail::GraphBuilder;

  std::shared_ptr<detail::RateLimiter> limiter_;
};

}  // namespace cellflow
