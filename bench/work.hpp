// The functions that every system runs. They are compiled apart, so that no system can inline or remove them.
#pragma once

#include <cstdint>

namespace bench {

using Int = std::int64_t;

Int increment(Int value);

// The diamond: split feeds left and right, which feed merge.
Int split(Int value);
Int left(Int value);
Int right(Int value);
Int merge(Int from_left, Int from_right);

}  // namespace bench
