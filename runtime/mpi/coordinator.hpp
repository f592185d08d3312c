#pragma once

#include "runtime/cli/commands.hpp"
#include "runtime/mpi/rank.hpp"

namespace cellflow::detail {

// The Driver of rank 0, which alone touches the input, the output and the database.
Ending coordinate(Rank& rank, const BatchRun& run);

}  // namespace cellflow::detail
