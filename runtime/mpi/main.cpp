// `cellflow-mpi`. Rank 0 reads the command line and reports the outcome. The other ranks run the work that rank 0 sends
// them, and exit with status 0.
#include "runtime/cli/command_line.hpp"
#include "runtime/mpi/coordinator.hpp"

int main(int argc, char** argv) {
  using namespace cellflow::detail;
  prepare_process();
  Rank rank;
  int status = 0;
  if (rank.transport().rank() == 0) {
    status = run_command_line(argc, argv, [&](const BatchRun& run) { return coordinate(rank, run); });
  } else {
    rank.serve();
  }
  rank.leave(status);
  return status;
}
