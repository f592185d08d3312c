// Runs every workload on every system, prints the ratios, and draws plots in the current folder. It takes Google
// Benchmark's flags.
#include <oneapi/tbb/global_control.h>

#include <iostream>

#include "figures.hpp"
#include "workloads.hpp"

namespace bench {
namespace {

class Collector final : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& context) override {
    PrintBasicContext(&std::cerr, context);
    return true;
  }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.error_occurred) {
        all_right = false;
        std::cerr << run.benchmark_name() << ": " << run.error_message << '\n';
      } else if (run.aggregate_name == "median" || run.repetitions == 1) {
        add(run);
      }
    }
  }

  Figures figures{all_workloads()};
  bool all_right = true;

 private:
  void add(const Run& run) {
    const std::string& name = run.run_name.function_name;
    std::cerr << name << '/' << run.run_name.args << '\n';
    if (name == latency_benchmark) {
      figures.latency = run.counters;
      return;
    }
    const auto counter = [&](const char* key) { return run.counters.contains(key) ? run.counters.at(key).value : 0; };
    const int threads = std::stoi(run.run_name.args.substr(run.run_name.args.find(':') + 1));
    figures.medians[name][threads] = {run.GetAdjustedRealTime() / counter("units"), counter("bytes"),
                                      counter("peak_mb")};
  }
};

void register_system(const Workload& workload, const System& system) {
  using Threads = System::Threads;
  auto* added = benchmark::RegisterBenchmark((workload.name + '/' + system.name).c_str(), system.run);
  added->ArgName("threads")->UseRealTime();
  if (workload.whole_runs != 0) added->Iterations(1)->Repetitions(system.once ? 1 : workload.whole_runs);
  for (int threads = 1; system.threads >= Threads::up_to_all && threads < cores(); threads *= 2) added->Arg(threads);
  added->Arg(system.threads == Threads::one ? 1 : cores());
  if (system.threads == Threads::beyond) added->Arg(std::int64_t{2} * cores());
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  const tbb::global_control limit(tbb::global_control::max_allowed_parallelism,
                                  2 * static_cast<std::size_t>(bench::cores()));
  bench::Collector collector;
  for (const bench::Workload& workload : collector.figures.workloads) {
    for (const bench::System& system : workload.systems) {
      if (system.run) bench::register_system(workload, system);
    }
  }
  benchmark::RegisterBenchmark(bench::latency_benchmark, bench::cellflow_requests_beside_a_map)
      ->Iterations(1)
      ->Repetitions(3)
      ->UseRealTime();
  benchmark::RunSpecifiedBenchmarks(&collector);
  benchmark::Shutdown();
  if (!collector.all_right) return 1;
  print_tables(std::cout, collector.figures);
  draw_plots(".", collector.figures);
}
