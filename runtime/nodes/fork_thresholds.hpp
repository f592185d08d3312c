// The amounts of work at which running it on another thread pays. No result depends on anything here.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/executor/ticks.hpp"

namespace cellflow::detail {

// Handing a strand to a thread that is already awake costs about this much. A strand that takes longer is heavy.
inline constexpr Ticks heavy_strand = ticks_per_microsecond / 5;

// A strand that takes less than this may keep another one waiting, since its thread soon looks for an idle thread
// again.
inline constexpr Ticks long_strand = 10 * ticks_per_microsecond;

// Counting a strand's predecessors and timing it costs about this much.
inline constexpr Ticks counted_strand = ticks_per_microsecond / 16;

// Less work than this is over before another thread could join in.
inline constexpr Ticks worth_forking = 4 * ticks_per_microsecond;

// A block needs more work than that, to pay for counting its strands as well.
constexpr Ticks worth_forking_block(std::size_t strands) noexcept { return worth_forking + (strands * counted_strand); }

// A loop is claimed in ranges of about this much work, which makes the claims' shared counter cost under 1%.
inline constexpr Ticks range_target = 20 * ticks_per_microsecond;

// Setting up tiles costs about a microsecond, which a map needs this many items to repay.
inline constexpr std::size_t shortest_tiled_map = 128;
inline constexpr std::size_t fewest_tile_rows = 16;

// A block that runs in line is measured again after this many executions. Together with the measured one, the period
// is a prime, so it does not keep in time with a pattern in the data.
inline constexpr std::uint32_t executions_between_samples = 60;

}  // namespace cellflow::detail
