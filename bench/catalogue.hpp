// Every workload, and the systems that run it.
#pragma once

#include <benchmark/benchmark.h>

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace bench {

// It has no peer, and reports the counters "p50", "p99", "max" and "runs".
inline constexpr const char* latency_benchmark = "latency";

inline constexpr std::array<std::int64_t, 5> node_costs_ns{0, 270, 1000, 4000, 100'000};

struct System {
  enum class Role : std::uint8_t { ours, variant, peer, limit };
  enum class Threads : std::uint8_t { one, all, up_to_all, beyond };  // the last also has twice the cores

  std::string name;
  Role role;
  std::function<void(benchmark::State&)> run;  // empty if it is not installed
  Threads threads = Threads::up_to_all;
  bool once = false;  // in place of `whole_runs`, since it takes over five seconds
};

struct Workload {
  std::string name;
  std::string unit;
  std::string description;
  std::vector<System> systems;  // ours first
  int whole_runs = 0;           // if not 0, it is run this often, for one iteration
};

std::vector<Workload> all_workloads();

// "wavefront 270 ns"
std::string with_cost(const std::string& workload, std::int64_t ns);

int cores();

}  // namespace bench
