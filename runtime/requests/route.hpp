#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>

namespace cellflow::detail {

class RateLimiter;

// Says how the requests of one node are gathered and held back before they are sent. Each Runtime has one RequestQueue
// for each Route, so nodes that share a Route share their batches and their concurrency.
struct Route {
  std::shared_ptr<RateLimiter> limiter{};  // may be null
  std::size_t batch_size = 1;
  std::chrono::nanoseconds batch_wait{0};
  std::size_t concurrency = SIZE_MAX;  // the most flights at once; 0 means the number of threads
  bool sends_on_pool = false;          // whether sending blocks, and so belongs on the blocking pool
};

}  // namespace cellflow::detail
