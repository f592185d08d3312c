#pragma once

#include "runtime/cli/commands.hpp"

namespace cellflow::detail {

// First of all.
void prepare_process() noexcept;

// Returns the exit status. Given a Driver, it is `cellflow-mpi`, which has only `run`.
int run_command_line(int argc, char** argv, const Driver& across_ranks = {});

}  // namespace cellflow::detail
