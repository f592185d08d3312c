#include <iomanip>
#include <ostream>

#include "figures.hpp"

namespace bench {
namespace {

using Role = System::Role;

std::string rounded(double number) {
  std::ostringstream text;
  text << std::fixed << std::setprecision(number < 9.995 ? 2 : number < 99.95 ? 1 : 0) << number;
  return text.str();
}

void print_times(std::ostream& out, const Figures& figures, const Workload& workload) {
  const std::optional<double> ours = figures.best(workload.name, workload.systems[0].name);
  if (!ours) return;
  const double scale = *ours >= 3e5 ? 1e6 : 1;
  out << '\n'
      << workload.name << ": " << workload.description << "; " << (scale == 1 ? "ns/" : "ms/") << workload.unit << '\n';
  for (const System& system : workload.systems) {
    out << "  " << std::left << std::setw(21) << system.name;
    const Figures::ByThreads* measured = figures.find(workload.name, system.name);
    if (measured == nullptr) {
      out << "not measured\n";
      continue;
    }
    for (const auto& [threads, figure] : *measured) {
      out << "  " << threads << ": " << rounded(figure.ns / scale);
      if (figure.bytes != 0) out << ", " << rounded(figure.bytes) << " bytes";
      if (figure.peak_mb != 0 && threads == measured->rbegin()->first)
        out << ", peak " << rounded(figure.peak_mb) << " MB";
    }
    out << '\n';
  }
}

void print_ratios(std::ostream& out, const Figures& figures, const Workload& workload) {
  const std::optional<double> ours = figures.on_all_cores(workload.name, workload.systems[0].name);
  if (!ours) return;
  std::string text;
  for (const System& system : workload.systems) {
    const std::optional<double> theirs = figures.best(workload.name, system.name);
    if (!theirs || system.role == Role::ours) continue;
    text += (text.empty() ? "" : ", ") + system.name + ' ' + rounded(*theirs / *ours);
    if (system.role == Role::limit) text += '*';
  }
  out << std::left << std::setw(17) << workload.name << ' ' << text << '\n';
}

// Against the one serial time.
void print_smallest_efficient(std::ostream& out, const Figures& figures) {
  for (const char* system : {"cellflow", "the same, as tasks", "Taskflow", "OpenMP tasks"}) {
    for (const std::int64_t ns : node_costs_ns) {
      const std::optional<double> serial = figures.best(with_cost("wavefront", ns), "a serial loop");
      const std::optional<double> time = figures.on_all_cores(with_cost("wavefront", ns), system);
      if (!serial || !time || *serial / (*time * cores()) < 0.75) continue;
      out << "75% efficient from the " << with_cost("wavefront", ns) << ": "
          << (system[0] == 't' ? "TBB flow graph, as tasks" : system) << '\n';
      break;
    }
  }
}

}  // namespace

void print_tables(std::ostream& out, const Figures& figures) {
  out << "Median times, by threads. Where nodes have no stated cost they are nearly empty, and measure overhead.\n";
  for (const Workload& workload : figures.workloads) print_times(out, figures, workload);
  if (const benchmark::UserCounters& latency = figures.latency; !latency.empty()) {
    out << "\nlatency: the request is submitted every 0.5 ms beside a submitted map of 10,000,000 items of 1 us; us\n  "
           "p50 "
        << rounded(latency.at("p50")) << "  p99 " << rounded(latency.at("p99")) << "  max "
        << rounded(latency.at("max")) << "  of " << rounded(latency.at("runs")) << " runs\n";
  }
  out << "\nRatios: each one's best time over that of its workload's first row on all " << cores()
      << " cores. Above 1, the first is\nfaster. * is the same calls without a graph, and no peer.\n\n";
  for (const Workload& workload : figures.workloads) print_ratios(out, figures, workload);
  out << '\n';
  print_smallest_efficient(out, figures);
}

}  // namespace bench
