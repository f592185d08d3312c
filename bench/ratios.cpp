#include "ratios.hpp"

#include <cmath>
#include <iomanip>
#include <ostream>

namespace bench {

bool RatioReporter::ReportContext(const Context& context) {
  PrintBasicContext(&GetErrorStream(), context);
  return true;
}

void RatioReporter::ReportRuns(const std::vector<Run>& runs) {
  for (const Run& run : runs) {
    if (run.error_occurred) {
      wrong_ = true;
      GetErrorStream() << run.benchmark_name() << ": " << run.error_message << '\n';
    } else if (run.aggregate_name != "median" && run.repetitions != 1) {
      continue;
    } else if (run.run_name.function_name == latency_benchmark) {
      latency_ = run.counters;
    } else {
      const double ns = run.GetAdjustedRealTime() / run.counters.at("units");
      GetErrorStream() << run.run_name.function_name << '/' << run.run_name.args << ": " << ns << " ns\n";
      Best& best = best_[run.run_name.function_name];
      if (best.threads.empty() || ns < best.ns_per_unit) {
        const auto counter = [&](const char* name) {
          return run.counters.contains(name) ? run.counters.at(name).value : 0;
        };
        best = {ns, run.run_name.args, counter("bytes"), counter("peak_mb")};
      }
    }
  }
}

void RatioReporter::print(const Workload& workload) {
  const auto find = [&](const System& system) {
    const auto found = best_.find(workload.name + '/' + system.name);
    return found == best_.end() ? nullptr : &found->second;
  };
  const Best* ours = find(workload.systems.front());
  if (ours == nullptr) return;
  std::ostream& out = GetOutputStream();
  out << '\n' << workload.name << ": " << workload.description << '\n' << std::fixed << std::setprecision(1);
  for (const System& system : workload.systems) {
    out << std::setprecision(1) << "  " << std::left << std::setw(20) << system.name << std::right;
    const Best* best = find(system);
    if (best == nullptr) {
      out << "not measured\n";
      continue;
    }
    const bool is_long = ours->ns_per_unit >= 1e5;
    out << std::setw(8) << best->ns_per_unit / (is_long ? 1e6 : 1) << (is_long ? " ms/" : " ns/") << std::left
        << std::setw(10) << workload.unit << best->threads;
    if (best->bytes_per_unit != 0) out << "   " << std::llround(best->bytes_per_unit) << " bytes";
    if (best->peak_mb != 0) out << "   peak " << best->peak_mb << " MB";
    const double ratio = best->ns_per_unit / ours->ns_per_unit;
    if (system.role == System::Role::variant) {
      out << "   " << ratio << "x the time of the first";
    } else if (system.role != System::Role::ours) {
      out << "   cellflow is " << std::setprecision(ratio > 0.8 && ratio < 1.25 ? 2 : 1)
          << (ratio >= 1 ? ratio : 1 / ratio) << (ratio >= 1 ? "x as fast" : "x as slow");
    }
    out << (system.role == System::Role::limit ? " (the limit, not a peer)\n" : "\n");
  }
}

void RatioReporter::Finalize() {
  if (wrong_) return;
  GetOutputStream() << "\nMedians, each system at its best thread count. These nodes are nearly empty, so the figures\n"
                       "measure overhead, not scaling.\n";
  for (const Workload& workload : workloads_) print(workload);
  if (latency_.empty()) return;
  GetOutputStream()
      << "\nlatency: that request is submitted every 0.5 ms beside a submitted map of 10,000,000 items of 1 us\n  "
      << std::fixed << std::setprecision(0) << "p50 " << latency_["p50"] << " us   p99 " << latency_["p99"]
      << " us   max " << latency_["max"] << " us   of " << latency_["runs"] << " runs\n";
}

}  // namespace bench
