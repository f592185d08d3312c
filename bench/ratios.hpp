#pragma once

#include <benchmark/benchmark.h>

#include <map>
#include <string>
#include <vector>

namespace bench {

// It has no peer, and reports the counters "p50", "p99", "max" and "runs".
inline constexpr const char* latency_benchmark = "latency";

struct System {
  enum class Role : std::uint8_t { ours, variant, peer, limit };

  std::string name;
  Role role;
  void (*run)(benchmark::State&);  // null if it is not installed
  bool threaded = true;
};

struct Workload {
  std::string name;
  std::string unit;
  std::string description;
  std::vector<System> systems;  // ours first
  int whole_runs = 0;           // if not 0, it is run this often, for one iteration, on all threads
};

// Collects the medians, and prints each system at its best thread count, as a ratio beside cellflow.
class RatioReporter final : public benchmark::BenchmarkReporter {
 public:
  explicit RatioReporter(std::vector<Workload> workloads) : workloads_(std::move(workloads)) {}

  bool ReportContext(const Context& context) override;
  void ReportRuns(const std::vector<Run>& runs) override;
  void Finalize() override;

  bool all_answers_right() const noexcept { return !wrong_; }

 private:
  struct Best {
    double ns_per_unit = 0;
    std::string threads;
    double bytes_per_unit = 0;
    double peak_mb = 0;
  };

  void print(const Workload& workload);

  std::vector<Workload> workloads_;
  std::map<std::string, Best> best_;  // by "workload/system"
  benchmark::UserCounters latency_;
  bool wrong_ = false;
};

}  // namespace bench
