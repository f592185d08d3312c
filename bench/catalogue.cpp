#include "catalogue.hpp"

#include <oneapi/tbb/info.h>

#include "composition.hpp"
#include "dag.hpp"
#include "loops.hpp"
#include "programs.hpp"

namespace bench {
namespace {

using enum System::Role;
using enum System::Threads;
using Run = std::function<void(benchmark::State&)>;
using Workloads = std::vector<Workload>;

constexpr bool once = true;

#ifdef CELLFLOW_BENCH_TASKFLOW
#define IF_TASKFLOW(run) Run(run)
#else
#define IF_TASKFLOW(run) Run()
#endif

#ifdef CELLFLOW_BENCH_OPENMP
#define IF_OPENMP(run) Run(run)
#else
#define IF_OPENMP(run) Run()
#endif

template <class Function, class... Arguments>
Run with(Function function, const Arguments&... arguments) {
  return [=](benchmark::State& state) { function(state, arguments...); };
}

void add_overheads(Workloads& list) {
  list.push_back({"chain",
                  "node",
                  "1,000 nodes pass an integer",
                  {{"cellflow", ours, with(cellflow_chain, Start::run), beyond},
                   {"through submit", variant, with(cellflow_chain, Start::submit), all},
                   {"TBB flow graph", peer, flow_graph_chain},
                   {"Taskflow", peer, IF_TASKFLOW(taskflow_chain)},
                   {"hand-fused loop", limit, fused_chain, one}}});
  list.push_back({"map",
                  "item",
                  "200,000 items go through a diamond of 4 nodes",
                  {{"cellflow", ours, with(cellflow_map, Start::run), beyond},
                   {"through submit", variant, with(cellflow_map, Start::submit), all},
                   {"TBB flow graph", peer, flow_graph_map},
                   {"Taskflow", peer, IF_TASKFLOW(taskflow_map)},
                   {"hand-fused loop", limit, fused_map}}});
  list.push_back({"short rows",
                  "item",
                  "a map in a map, over 50,000 rows of 1 to 8 items that go through the same diamond",
                  {{"cellflow", ours, cellflow_short_rows}, {"hand-fused loop", limit, fused_short_rows}}});
  list.push_back({"requests",
                  "run",
                  "4 caller threads each run a graph of 1, 8 and then 1 nodes",
                  {{"cellflow", ours, with(cellflow_requests, Start::run), beyond},
                   {"through submit", variant, with(cellflow_requests, Start::submit), all},
                   {"TBB flow graph", peer, flow_graph_requests},
                   {"the same, as tasks", peer, flow_graph_task_requests},
                   {"Taskflow", peer, IF_TASKFLOW(taskflow_requests)},
                   {"hand-fused calls", limit, fused_requests, one}}});
  list.push_back(
      {"bursts",
       "run",
       "one thread submits 256 such requests, and then collects their answers",
       {{"cellflow", ours, cellflow_bursts}, {"Taskflow async, fused", peer, IF_TASKFLOW(taskflow_bursts)}}});
}

Workload dag_workload(const std::string& name, const std::string& shape, const Dag& dag, Int ns) {
  const System::Threads theirs = ns == 0 ? up_to_all : all;
  return {with_cost(name, ns),
          "node",
          shape,
          {{"cellflow", ours, with(cellflow_dag, dag, Start::run), beyond},
           {"through submit", variant, with(cellflow_dag, dag, Start::submit), all},
           {"TBB flow graph", peer, with(flow_graph_dag, dag), theirs},
           {"the same, as tasks", peer, with(flow_graph_task_dag, dag), theirs},
           {"Taskflow", peer, IF_TASKFLOW(with(taskflow_dag, dag)), theirs},
           {"OpenMP tasks", peer, IF_OPENMP(with(openmp_dag, dag)), theirs},
           {"a serial loop", limit, with(serial_dag, dag), one}}};
}

Workload loop_workload(const std::string& name, const std::string& shape, const Loop& loop) {
  return {name,
          "item",
          shape,
          {{"cellflow", ours, with(cellflow_loop, loop, Start::run, Tracing::off), beyond},
           {"through submit", variant, with(cellflow_loop, loop, Start::submit, Tracing::off), all},
           {"parallel_for", peer, with(parallel_for_loop, loop), all},
           {"a serial loop", limit, with(serial_loop, loop), one}}};
}

void add_node_costs(Workloads& list) {
  for (const Int ns : node_costs_ns) {
    const std::size_t side = ns > 10'000 ? 20 : 64;
    list.push_back(dag_workload("wavefront", "a grid of " + std::to_string(side) + " by " + std::to_string(side),
                                Dag::wavefront(side, ns), ns));
  }
  for (const Int ns : {270, 1000, 4000})
    list.push_back(dag_workload("layers", "128 layers of 32, with random edges", Dag::layered(128, 32, ns), ns));
  for (const Int ns : {270, 1000, 100'000})
    list.push_back(loop_workload(with_cost("map", ns), "20 ms of items",
                                 Loop::flat(static_cast<std::size_t>(20'000'000 / ns), ns)));
  list.push_back(loop_workload(with_cost("ragged", 1000),
                               "a map in a map, over 500 rows of 10 to 5,000 items of uneven cost",
                               Loop::ragged(500, 1000)));
}

void add_composition(Workloads& list) {
  list.push_back(
      {"fibonacci",
       "call",
       "the 25th Fibonacci number, by recursion",
       {{"cellflow", ours, cellflow_fibonacci, beyond}, {"Taskflow subflows", peer, IF_TASKFLOW(taskflow_fibonacci)}}});
  for (const Int ns : {330, 1000}) {
    list.push_back({with_cost("pipeline", ns),
                    "item",
                    "10,000 items go through three stages of that cost, the second one in order",
                    {{"cellflow", ours, with(cellflow_pipeline, ns), beyond},
                     {"parallel_pipeline", peer, with(tbb_pipeline, ns)}}});
  }
  list.push_back({"buffer",
                  "run",
                  "32 MB are made, and go through 20 nodes that each change a byte",
                  {{"taken, no copy", ours, with(cellflow_buffer, Passing::taken), one},
                   {"borrowed, 20 copies", variant, with(cellflow_buffer, Passing::borrowed), one}}});
}

void add_sizes(Workloads& list) {
  list.push_back({"nodes",
                  "node",
                  "a wavefront is declared, compiled and run once",
                  {{"1,024", ours, with(cellflow_new_dag, Dag::wavefront(32, 0)), all},
                   {"10,000", variant, with(cellflow_new_dag, Dag::wavefront(100, 0)), all},
                   {"99,856", variant, with(cellflow_new_dag, Dag::wavefront(316, 0)), all}}});
  list.push_back({"items",
                  "item",
                  "the map is declared, compiled and run once",
                  {{"100,000", ours, with(cellflow_new_map, std::size_t{100'000}), all},
                   {"1 million", variant, with(cellflow_new_map, std::size_t{1'000'000}), all},
                   {"10 million", variant, with(cellflow_new_map, std::size_t{10'000'000}), all}}});
  list.push_back({"records",
                  "record",
                  "the batch from a pipe, once",
                  {{"1 million", ours, cellflow_memory_small, all},
                   {"10 million", variant, cellflow_memory_large, all},
                   {"1 million, --db", variant, cellflow_memory_small_saved, all},
                   {"10 million, --db", variant, cellflow_memory_large_saved, all}},
                  1});
}

void add_state(Workloads& list) {
  for (const Int writes : {5, 50}) {
    list.push_back({"cells " + std::to_string(writes) + "% writes",
                    "call",
                    "all threads read and write the same 64 keys",
                    {{"cellflow", ours, with(cellflow_cells, writes), beyond},
                     {"a map and a mutex", peer, with(locked_map_cells, writes), all},
                     {"concurrent_hash_map", peer, with(concurrent_map_cells, writes), all}}});
  }
  list.push_back({"trace",
                  "span",
                  "1,000,000 spans go into SQLite, final commit included",
                  {{"cellflow", ours, cellflow_trace}, {"a row per span", peer, sqlite_rows_trace, one}}});
  const Loop traced = Loop::flat(20'000, 5000);
  list.push_back({"tracing",
                  "item",
                  "a map of 5 us nodes, final commit included",
                  {{"off", ours, with(cellflow_loop, traced, Start::run, Tracing::off), all},
                   {"spans", variant, with(cellflow_loop, traced, Start::run, Tracing::spans), all}}});
  list.push_back({"checkpoint",
                  "step",
                  "a counter loop saves 20,000 steps in SQLite, committed in the background; final commit included",
                  {{"cellflow", ours, cellflow_counter, one},
                   {"with spans too", variant, cellflow_counter_with_spans, one},
                   {"a commit per step", peer, sqlite_commits_counter, one}}});
  for (const DurableSteps work : {DurableSteps{1, false}, {64, false}, {1, true}, {64, true}}) {
    list.push_back({"durable steps " + std::to_string(work.runs) + (work.survives_power_loss ? " synced" : ""),
                    "step",
                    "so many runs at once commit each step before the next; if synced, to survive a power loss",
                    {{"cellflow", ours, with(cellflow_durable_steps, work), all},
                     {"a commit per step", peer, with(sqlite_durable_steps, work), one}}});
  }
  list.push_back({"session",
                  "open",
                  "a new Runtime opens the file and reads a session's memory",
                  {{"100 versions", ours, cellflow_open_short_session, one},
                   {"100,000 versions", variant, cellflow_open_long_session, one}}});
}

Run if_installed(const std::string& program, const Run& run) { return is_installed(program) ? run : Run(); }

void add_shapes(Workloads& list) {
  const bool polars_is_installed = has_polars();
  for (const Shape& shape : shapes()) {
    const auto with_flags = [&](const std::string& flags) { return with(cellflow_shape, shape, flags); };
    list.push_back({"batch " + shape.name,
                    "record",
                    shape.description,
                    {{"cellflow", ours, with_flags(""), beyond},
                     {"DuckDB", peer, if_installed("duckdb", with(duckdb_shape, shape)), all},
                     {"Polars", peer, polars_is_installed ? with(polars_shape, shape) : Run(), all},
                     {"--trace totals", variant, with_flags("--db runs.db --trace totals"), all}},
                    7});
    if (shape.name != "narrow") continue;
    list.back().systems.push_back({"--trace off", variant, with_flags("--db runs.db --trace off"), all});
    list.back().systems.push_back({"--trace spans", variant, with_flags("--db runs.db"), all});
  }
}

void add_data_work(Workloads& list) {
  list.push_back(
      {"lookup and totals",
       "record",
       "4,000,000 rows of CSV look up one of 3,000 airports, and get four totals for each of 1,000 cities",
       {{"cellflow", ours, cellflow_lookup, all}, {"DuckDB", peer, if_installed("duckdb", duckdb_lookup), all}},
       7});
  for (const KeptRows rows : {KeptRows::all, KeptRows::most}) {
    const auto run = [rows](auto job) {
      return has_parquet() ? [rows, job](benchmark::State& state) { job(state, rows); } : Run();
    };
    list.push_back({rows == KeptRows::all ? "parquet" : "parquet filtered",
                    "record",
                    "4,000,000 rows of six columns go from Parquet to Parquet, and get two more columns",
                    {{"cellflow", ours, run(cellflow_parquet), all}, {"DuckDB", peer, run(duckdb_parquet), all}},
                    7});
  }
}

void add_calls(Workloads& list) {
  list.push_back({"http",
                  "request",
                  "50,000 requests of 100 ms, with 1,000 in flight at once",
                  {{"cellflow", ours, cellflow_http, all}, {"only the waiting", limit, ideal_http, one, once}},
                  3});
  list.push_back({"python",
                  "record",
                  "1,000,000 numbers are doubled in Python, in batches of 1,000",
                  {{"cellflow", ours, cellflow_python, all}, {"multiprocessing.Pool", peer, pool_python, all}},
                  3});
  list.push_back({"cached",
                  "record",
                  "500,000 records find their answers in the cache, and are saved and traced",
                  {{"cellflow", ours, cellflow_cached, all},
                   {"--trace totals", variant, cellflow_cached_totals, all},
                   {"2,000,000 records", variant, cellflow_cached_large, all, once}},
                  3});
}

void add_programs(Workloads& list) {
  list.push_back({"filters",
                  "record",
                  "1,000,000 JSON lines get three derived fields",
                  {{"cellflow", ours, cellflow_batch, all},
                   {"jq", peer, if_installed("jq", jq_batch), one, once},
                   {"Miller", peer, if_installed("mlr", miller_batch), all, once}},
                  3});
  list.push_back({"exec",
                  "record",
                  "2,000 runs of echo, as many at once as there are threads",
                  {{"cellflow", ours, cellflow_exec, all}, {"xargs -P", peer, xargs_exec, all}},
                  11});
  list.push_back({"mpi",
                  "record",
                  "2,000 records of uneven cost, the job's start included",
                  {{"a rank for each core", ours, if_installed(cellflow_program + "-mpi", cellflow_ranks), all},
                   {"one process", peer, cellflow_threads, all}},
                  7});
  list.push_back({"allocator",
                  "run",
                  "a caller for each core runs a map over 8 strings",
                  {{"mimalloc", ours, with_mimalloc, all}, {"glibc's malloc", variant, with_system_allocator, all}},
                  5});
  list.push_back({"runs",
                  "call",
                  "the runs of a database of 10,000,000 spans are listed",
                  {{"cellflow", ours, cellflow_runs, one}, {"a row per span", peer, rows_runs, one, once}},
                  3});
  list.push_back({"stats",
                  "call",
                  "its nodes' times are summed up",
                  {{"cellflow", ours, cellflow_stats, one},
                   {"cellflow show", variant, cellflow_show, one, once},
                   {"cellflow report", variant, cellflow_report, one},
                   {"a row per span", peer, rows_stats, one, once}},
                  3});
}

}  // namespace

int cores() { return tbb::info::default_concurrency(); }

std::string with_cost(const std::string& workload, std::int64_t ns) {
  return workload + ' ' + (ns < 1000 ? std::to_string(ns) + " ns" : std::to_string(ns / 1000) + " us");
}

std::vector<Workload> all_workloads() {
  Workloads list;
  for (const auto add : {add_overheads, add_node_costs, add_composition, add_sizes, add_state, add_shapes,
                         add_data_work, add_calls, add_programs})
    add(list);
  return list;
}

}  // namespace bench
