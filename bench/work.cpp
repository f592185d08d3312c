#include "work.hpp"

#include <numeric>

namespace bench {

[[gnu::noinline]] Int increment(Int value) { return value + 1; }
[[gnu::noinline]] Int split(Int value) { return value + 3; }
[[gnu::noinline]] Int left(Int value) { return value * 5; }
[[gnu::noinline]] Int right(Int value) { return value ^ 7; }
[[gnu::noinline]] Int merge(Int from_left, Int from_right) { return from_left - from_right; }

[[gnu::noinline]] Int part(Int value, std::size_t index) { return value + static_cast<Int>(index); }
[[gnu::noinline]] Int total(const Parts& parts) { return std::accumulate(parts.begin(), parts.end(), Int{0}); }

[[gnu::noinline]] Int spin(Int value, std::chrono::nanoseconds time) {
  for (const auto end = std::chrono::steady_clock::now() + time; std::chrono::steady_clock::now() < end;) {
  }
  return value;
}

}  // namespace bench
