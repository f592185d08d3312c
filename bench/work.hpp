// The functions that every system runs. They are compiled apart, so that no system can inline or remove them.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>

namespace bench {

using Int = std::int64_t;

Int increment(Int value);

// The diamond: split feeds left and right, which feed merge.
Int split(Int value);
Int left(Int value);
Int right(Int value);
Int merge(Int from_left, Int from_right);

// A request: split feeds eight calls of part, which feed total.
inline constexpr std::size_t request_parts = 8;
using Parts = std::array<Int, request_parts>;
Int part(Int value, std::size_t index);
Int total(const Parts& parts);

// Works for some rounds, which do not change the answer. rounds_for() measures this machine, once.
Int combine(Int first, Int second, Int rounds);
Int rounds_for(Int ns);

// Computes for about this long, and returns `value`.
Int spin(Int value, std::chrono::nanoseconds time);

}  // namespace bench
