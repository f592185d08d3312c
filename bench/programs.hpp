// Whole programs, from their start to their exit, as a user would time them.
#pragma once

#include <cstdint>
#include <string>

#include "shapes.hpp"
#include "workloads.hpp"

namespace bench {

inline const std::string cellflow_program = "'" CELLFLOW_COMMAND "'";

// Returns whether the command has succeeded.
bool shell(const std::string& command);

bool is_installed(const std::string& program);

// Runs a shell command in the folder. If it has a part with_peak(), that part's peak memory is reported too.
void time_program(benchmark::State& state, const ScratchFile& folder, const std::string& command, Int units,
                  const std::function<bool()>& is_right);
std::string with_peak(const std::string& command);

void cellflow_shape(benchmark::State& state, const Shape& shape, const std::string& flags);
void duckdb_shape(benchmark::State& state, const Shape& shape);
void polars_shape(benchmark::State& state, const Shape& shape);

// Whether the variable POLARS_PYTHON names a Python that has Polars.
bool has_polars();

// Whether there are both cellflow-parquet and DuckDB, which makes and checks the files.
bool has_parquet();

void cellflow_lookup(benchmark::State& state);
void duckdb_lookup(benchmark::State& state);

enum class KeptRows : std::uint8_t { all, most };
void cellflow_parquet(benchmark::State& state, KeptRows rows);
void duckdb_parquet(benchmark::State& state, KeptRows rows);

void cellflow_batch(benchmark::State& state);
void jq_batch(benchmark::State& state);
void miller_batch(benchmark::State& state);
void cellflow_exec(benchmark::State& state);
void xargs_exec(benchmark::State& state);
void cellflow_memory_small(benchmark::State& state);
void cellflow_memory_large(benchmark::State& state);
void cellflow_memory_small_saved(benchmark::State& state);
void cellflow_memory_large_saved(benchmark::State& state);

void cellflow_http(benchmark::State& state);
void ideal_http(benchmark::State& state);
void cellflow_python(benchmark::State& state);
void pool_python(benchmark::State& state);
void cellflow_cached(benchmark::State& state);
void cellflow_cached_large(benchmark::State& state);
void cellflow_cached_totals(benchmark::State& state);

void cellflow_ranks(benchmark::State& state);
void cellflow_threads(benchmark::State& state);
void with_mimalloc(benchmark::State& state);
void with_system_allocator(benchmark::State& state);
void cellflow_runs(benchmark::State& state);
void cellflow_stats(benchmark::State& state);
void cellflow_show(benchmark::State& state);
void cellflow_report(benchmark::State& state);
void rows_runs(benchmark::State& state);
void rows_stats(benchmark::State& state);

}  // namespace bench
