// `cellflow-mpi`. Rank 0 reads the command line and reports; the others do as they are told, and exit with 0.
#include "runtime/cli/command_line.hpp"
#include "runtime/mpi/coordinator.hpp"

int main(int argc, char** argv) {
  using namespace cellflow::detail;
  prepare_process();
  Rank rank;
  int status = 0;
  if (rank.post().rank() == 0) {
    status = run_command_line(argc, argv, [&](const BatchRun& run) { return coordinate(rank, run); });
  } else {
    rank.serve();
  }
  rank.leave(status);
  return status;
}
