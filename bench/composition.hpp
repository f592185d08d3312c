// A recursion, a pipeline with a serial stage, and a large value that goes through many nodes.
#pragma once

#include <functional>
#include <vector>

#include "workloads.hpp"

namespace bench {

inline constexpr Int fibonacci_input = 25;

// `run` returns the Fibonacci number of its argument, with one call or task for each step, down to 0 and 1.
void time_fibonacci(benchmark::State& state, const std::function<Int(Int n)>& run);

void cellflow_fibonacci(benchmark::State& state);
void taskflow_fibonacci(benchmark::State& state);

// `stage_ns` is the work of each of the three stages, for one item.
void cellflow_pipeline(benchmark::State& state, Int stage_ns);
void tbb_pipeline(benchmark::State& state, Int stage_ns);

enum class Passing : bool { taken, borrowed };
void cellflow_buffer(benchmark::State& state, Passing passing);

}  // namespace bench
