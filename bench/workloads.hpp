// The workloads, their answers, and the timing loops that all systems share.
#pragma once

#include <benchmark/benchmark.h>

#include <cstddef>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "work.hpp"

namespace bench {

inline constexpr Int chain_nodes = 1000;
inline constexpr std::size_t map_items = 200'000;
inline constexpr Int trace_spans = 1'000'000;
inline constexpr Int counter_steps = 20'000;
inline constexpr int request_callers = 4;
inline constexpr Int requests_per_caller = 50'000;
inline constexpr Int burst_requests = 256;

// Whether cellflow is called through Runtime::run(), or through Runtime::submit() and then RunHandle::get().
enum class Start : bool { run, submit };

inline std::size_t threads_of(const benchmark::State& state) { return static_cast<std::size_t>(state.range(0)); }

// 0, 1, 2, ...
std::vector<Int> counting(std::size_t size);

// Calls `run` for 10 ms, and at least once.
void warm_up(const std::function<void()>& run);

// `units` is the nodes, items or records of one pass.
void conclude(benchmark::State& state, bool right, Int units);

// Each warms up, times the rest, and checks every answer.
void time_chain(benchmark::State& state, const std::function<Int(Int start)>& run);

// The span that `run` returns must stay valid until the next call. `forget` then spoils it, outside the timed region,
// so that a run which did nothing cannot pass.
void time_map(benchmark::State& state, const std::function<std::span<const Int>()>& run,
              const std::function<void()>& forget);

inline Int request_answer(Int input) { return (8 * (input + 3)) + 28; }

// A whole request, as one function.
inline Int fused_request(Int input) {
  const Int top = split(input);
  Parts parts{};
  for (std::size_t i = 0; i < request_parts; ++i) parts[i] = part(top, i);
  return total(parts);
}

// Each of the callers is a thread that calls `caller`. That builds what it needs, and passes its way to run one
// request to the function that it is given, which does the timing.
using Request = std::function<Int(Int input)>;
void time_requests(benchmark::State& state,
                   const std::function<void(const std::function<void(const Request&)>&)>& caller);

// `burst` starts burst_requests requests, whose inputs count up from `first`, and then returns the sum of their
// answers.
void time_bursts(benchmark::State& state, const std::function<Int(Int first)>& burst);

// `run` stores trace_spans spans, commit included. `count` says how many the file holds.
void time_trace(benchmark::State& state, const std::function<void()>& run, const std::function<Int()>& count);

class ScratchFile;

// `run` counts to counter_steps, saving each step, and returns the count. `saved` says how many steps the file holds.
void time_counter(benchmark::State& state, const ScratchFile& file, const std::function<Int()>& run,
                  const std::function<Int()>& saved);

// Runs whose every step is committed before the next begins.
struct DurableSteps {
  Int runs;  // at once
  bool survives_power_loss;

  Int steps_per_run() const noexcept { return survives_power_loss ? 50 : 500; }
  Int steps() const noexcept { return runs * steps_per_run(); }
};

// `run` takes all the steps, and returns how many. `saved` says how many the file holds.
void time_durable_steps(benchmark::State& state, DurableSteps work, const std::function<Int()>& run,
                        const std::function<Int()>& saved);

// A database path in a new folder, which is removed with this object.
class ScratchFile {
 public:
  explicit ScratchFile(const std::filesystem::path& parent = std::filesystem::temp_directory_path());
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile();

  std::string path() const { return beside("bench.db"); }
  std::string beside(const std::string& name) const { return folder_ / name; }

  // The first column of the first row, through a read-only connection.
  Int query(const char* sql) const;

 private:
  std::filesystem::path folder_;
};

void cellflow_cells(benchmark::State& state, Int writes_in_100);
void locked_map_cells(benchmark::State& state, Int writes_in_100);
void concurrent_map_cells(benchmark::State& state, Int writes_in_100);
void cellflow_chain(benchmark::State& state, Start start);
void cellflow_map(benchmark::State& state, Start start);
void cellflow_trace(benchmark::State& state);
void cellflow_requests(benchmark::State& state, Start start);
void cellflow_bursts(benchmark::State& state);
void taskflow_bursts(benchmark::State& state);
void cellflow_requests_beside_a_map(benchmark::State& state);
void flow_graph_requests(benchmark::State& state);
void flow_graph_task_requests(benchmark::State& state);
void taskflow_requests(benchmark::State& state);
void fused_requests(benchmark::State& state);
void flow_graph_chain(benchmark::State& state);
void flow_graph_map(benchmark::State& state);
void taskflow_chain(benchmark::State& state);
void taskflow_map(benchmark::State& state);
void fused_chain(benchmark::State& state);
void fused_map(benchmark::State& state);
void sqlite_rows_trace(benchmark::State& state);
void cellflow_counter(benchmark::State& state);
void cellflow_counter_with_spans(benchmark::State& state);
void sqlite_commits_counter(benchmark::State& state);
void cellflow_durable_steps(benchmark::State& state, DurableSteps work);
void sqlite_durable_steps(benchmark::State& state, DurableSteps work);
void cellflow_open_long_session(benchmark::State& state);
void cellflow_open_short_session(benchmark::State& state);

}  // namespace bench
