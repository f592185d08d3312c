// Runs every workload on every system, and prints the ratios. It takes Google Benchmark's flags.
#include <oneapi/tbb/info.h>

#include "programs.hpp"
#include "ratios.hpp"
#include "workloads.hpp"

namespace bench {
namespace {

using Role = System::Role;

#ifdef CELLFLOW_BENCH_TASKFLOW
constexpr auto* taskflow_chain_if_built = taskflow_chain;
constexpr auto* taskflow_map_if_built = taskflow_map;
constexpr auto* taskflow_requests_if_built = taskflow_requests;
#else
constexpr std::nullptr_t taskflow_chain_if_built = nullptr;
constexpr std::nullptr_t taskflow_map_if_built = nullptr;
constexpr std::nullptr_t taskflow_requests_if_built = nullptr;
#endif

std::vector<Workload> workloads() {
  return {{"chain",
           "node",
           "1,000 nodes pass an integer",
           {{"cellflow", Role::ours, cellflow_chain},
            {"TBB flow graph", Role::peer, flow_graph_chain},
            {"Taskflow", Role::peer, taskflow_chain_if_built},
            {"hand-fused loop", Role::limit, fused_chain, false}}},
          {"map",
           "item",
           "200,000 items go through a diamond of 4 nodes",
           {{"cellflow", Role::ours, cellflow_map},
            {"TBB flow graph", Role::peer, flow_graph_map},
            {"Taskflow", Role::peer, taskflow_map_if_built},
            {"hand-fused loop", Role::limit, fused_map}}},
          {"requests",
           "run",
           "4 caller threads each run a graph of 1, 8 and then 1 nodes",
           {{"cellflow", Role::ours, cellflow_requests},
            {"TBB flow graph", Role::peer, flow_graph_requests},
            {"the same, as tasks", Role::peer, flow_graph_task_requests},
            {"Taskflow", Role::peer, taskflow_requests_if_built},
            {"hand-fused calls", Role::limit, fused_requests, false}}},
          {"trace",
           "span",
           "1,000,000 spans go into SQLite, final commit included",
           {{"cellflow", Role::ours, cellflow_trace}, {"a row per span", Role::peer, sqlite_rows_trace, false}}},
          {"checkpoint",
           "step",
           "a counter loop saves each of 20,000 steps in SQLite, final commit included",
           {{"cellflow", Role::ours, cellflow_counter, false},
            {"with spans too", Role::variant, cellflow_counter_with_spans, false},
            {"a commit per step", Role::peer, sqlite_commits_counter, false}}},
          {"session",
           "open",
           "a new Runtime opens the file and reads a session's memory",
           {{"100 versions", Role::ours, cellflow_open_short_session, false},
            {"100,000 versions", Role::variant, cellflow_open_long_session, false}}},
          {"batch",
           "record",
           "1,000,000 JSON lines get three derived fields",
           {{"cellflow", Role::ours, cellflow_batch},
            {"--db --trace off", Role::variant, cellflow_batch_saved},
            {"--db, with spans", Role::variant, cellflow_batch_traced},
            {"jq", Role::peer, is_installed("jq") ? jq_batch : nullptr, false},
            {"Miller", Role::peer, is_installed("mlr") ? miller_batch : nullptr},
            {"DuckDB", Role::peer, is_installed("duckdb") ? duckdb_batch : nullptr}},
           5},
          {"exec",
           "record",
           "2,000 runs of echo, as many at once as there are threads",
           {{"cellflow", Role::ours, cellflow_exec}, {"xargs -P", Role::peer, xargs_exec}},
           9},
          {"runs",
           "call",
           "the runs of a database of 10,000,000 spans are listed",
           {{"cellflow", Role::ours, cellflow_runs}, {"a row per span", Role::peer, rows_runs}},
           3},
          {"stats",
           "call",
           "its nodes' times are summed up",
           {{"cellflow", Role::ours, cellflow_stats},
            {"cellflow show", Role::variant, cellflow_show},
            {"cellflow report", Role::variant, cellflow_report},
            {"a row per span", Role::peer, rows_stats}},
           3},
          {"memory",
           "record",
           "the batch from a pipe, once",
           {{"1 million", Role::ours, cellflow_memory_small},
            {"10 million", Role::variant, cellflow_memory_large},
            {"1 million, --db", Role::variant, cellflow_memory_small_saved},
            {"10 million, --db", Role::variant, cellflow_memory_large_saved}},
           1}};
}

void register_system(const Workload& workload, const System& system) {
  auto* added = benchmark::RegisterBenchmark((workload.name + '/' + system.name).c_str(), system.run);
  added->ArgName("threads")->UseRealTime();
  const int most = system.threaded ? tbb::info::default_concurrency() : 1;
  if (workload.whole_runs != 0) added->Iterations(1)->Repetitions(workload.whole_runs);
  for (int threads = 1; workload.whole_runs == 0 && threads < most; threads *= 2) added->Arg(threads);
  added->Arg(most);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  const std::vector<bench::Workload> workloads = bench::workloads();
  for (const bench::Workload& workload : workloads) {
    for (const bench::System& system : workload.systems) {
      if (system.run != nullptr) bench::register_system(workload, system);
    }
  }
  benchmark::RegisterBenchmark(bench::latency_benchmark, bench::cellflow_requests_beside_a_map)
      ->Iterations(1)
      ->Repetitions(3)
      ->UseRealTime();
  bench::RatioReporter reporter(workloads);
  benchmark::RunSpecifiedBenchmarks(&reporter);
  benchmark::Shutdown();
  return reporter.all_answers_right() ? 0 : 1;
}
