#include "work.hpp"

namespace bench {

[[gnu::noinline]] Int increment(Int value) { return value + 1; }
[[gnu::noinline]] Int split(Int value) { return value + 3; }
[[gnu::noinline]] Int left(Int value) { return value * 5; }
[[gnu::noinline]] Int right(Int value) { return value ^ 7; }
[[gnu::noinline]] Int merge(Int from_left, Int from_right) { return from_left - from_right; }

}  // namespace bench
