// The first two frames in every list of Levels.
#pragma once

#include <cstdint>

namespace cellflow::detail {

inline constexpr std::uint32_t constants_level = 0;
inline constexpr std::uint32_t main_level = 1;

}  // namespace cellflow::detail
