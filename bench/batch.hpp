#pragma once

#include <benchmark/benchmark.h>

#include <string>

namespace bench {

bool is_installed(const std::string& program);

// Each must be run for one iteration.
void cellflow_batch(benchmark::State& state);
void cellflow_batch_saved(benchmark::State& state);
void cellflow_batch_traced(benchmark::State& state);
void jq_batch(benchmark::State& state);
void miller_batch(benchmark::State& state);
void duckdb_batch(benchmark::State& state);
void cellflow_exec(benchmark::State& state);
void xargs_exec(benchmark::State& state);
void cellflow_memory_small(benchmark::State& state);
void cellflow_memory_large(benchmark::State& state);
void cellflow_memory_small_saved(benchmark::State& state);
void cellflow_memory_large_saved(benchmark::State& state);

}  // namespace bench
