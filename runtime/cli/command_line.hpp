#pragma once

#include "runtime/cli/commands.hpp"

namespace cellflow::detail {

// Sets up the standard streams and the ignored signals. Call it first in main().
void prepare_process() noexcept;

using Serve = std::function<Exit(const ServeFlags& flags)>;

// Runs the command, and returns its exit status. `cellflow-mpi` passes a Driver, and then `run` is the only command.
// `cellflow-serve` passes `serve`.
int run_command_line(int argc, char** argv, const Driver& across_ranks = {}, const Serve& serve = {});

}  // namespace cellflow::detail
