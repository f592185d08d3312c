#include "work.hpp"

#include <algorithm>
#include <numeric>

namespace bench {

[[gnu::noinline]] Int increment(Int value) { return value + 1; }
[[gnu::noinline]] Int split(Int value) { return value + 3; }
[[gnu::noinline]] Int left(Int value) { return value * 5; }
[[gnu::noinline]] Int right(Int value) { return value ^ 7; }
[[gnu::noinline]] Int merge(Int from_left, Int from_right) { return from_left - from_right; }

[[gnu::noinline]] Int part(Int value, std::size_t index) { return value + static_cast<Int>(index); }
[[gnu::noinline]] Int total(const Parts& parts) { return std::accumulate(parts.begin(), parts.end(), Int{0}); }

[[gnu::noinline]] Int combine(Int first, Int second, Int rounds) {
  auto mixed = static_cast<std::uint64_t>(first);
  for (Int round = 0; round < rounds; ++round) {
    mixed = (mixed * 6364136223846793005U) + 1;
    asm volatile("" : "+r"(mixed));
  }
  return ((3 * first) + (5 * second) + 1) & 0xFFFFFF;
}

Int rounds_for(Int ns) {
  static const double round_ns = [] {
    constexpr Int rounds = 1'000'000;
    std::chrono::duration<double, std::nano> least = std::chrono::hours(1);
    for (int trial = 0; trial < 20; ++trial) {
      const auto start = std::chrono::steady_clock::now();
      combine(trial, 0, rounds);
      least = std::min<decltype(least)>(least, std::chrono::steady_clock::now() - start);
    }
    return least.count() / rounds;
  }();
  return static_cast<Int>(static_cast<double>(ns) / round_ns);
}

[[gnu::noinline]] Int spin(Int value, std::chrono::nanoseconds time) {
  for (const auto end = std::chrono::steady_clock::now() + time; std::chrono::steady_clock::now() < end;) {
  }
  return value;
}

}  // namespace bench
