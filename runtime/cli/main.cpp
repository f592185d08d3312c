#include "runtime/cli/command_line.hpp"

int main(int argc, char** argv) {
  cellflow::detail::prepare_process();
  return cellflow::detail::run_command_line(argc, argv);
}
