#include "programs.hpp"

#include <cstdlib>
#include <fstream>

namespace bench {

// NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread is at work
bool shell(const std::string& command) { return std::system(command.c_str()) == 0; }

bool is_installed(const std::string& program) { return shell("command -v " + program + " > /dev/null"); }

std::string with_peak(const std::string& command) { return "env time -f %M -o peak " + command; }

void time_program(benchmark::State& state, const ScratchFile& folder, const std::string& command, Int units,
                  const std::function<bool()>& is_right) {
  const std::string inside = "cd '" + folder.beside("") + "' && ";
  bool ran = shell(inside + "rm -f out peak runs.db* && sync");
  for ([[maybe_unused]] auto pass : state) ran = shell(inside + command) && ran;
  conclude(state, ran && is_right(), units);
  if (double kib = 0; std::ifstream(folder.beside("peak")) >> kib) state.counters["peak_mb"] = kib * 1024 / 1e6;
}

}  // namespace bench
