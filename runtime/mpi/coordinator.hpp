#pragma once

#include "runtime/cli/commands.hpp"
#include "runtime/mpi/rank.hpp"

namespace cellflow::detail {

// The Driver that rank 0 uses. Only rank 0 touches the input, the output and the database.
Ending coordinate(Rank& rank, const BatchRun& run);

}  // namespace cellflow::detail
