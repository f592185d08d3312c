#pragma once

#include <map>
#include <optional>
#include <string>

#include "catalogue.hpp"

namespace bench {

struct Figure {
  double ns = 0;  // for each unit
  double bytes = 0;
  double peak_mb = 0;
};

// The medians of one run.
struct Figures {
  using ByThreads = std::map<int, Figure>;

  // Null if it was not measured.
  const ByThreads* find(const std::string& workload, const std::string& system) const {
    const auto found = medians.find(workload + '/' + system);
    return found == medians.end() ? nullptr : &found->second;
  }

  // On all cores; or on one, if that is all it has.
  std::optional<double> on_all_cores(const std::string& workload, const std::string& system) const {
    const ByThreads* figures = find(workload, system);
    if (figures == nullptr) return std::nullopt;
    return (figures->contains(cores()) ? figures->at(cores()) : figures->begin()->second).ns;
  }

  // At whichever thread count suits it.
  std::optional<double> best(const std::string& workload, const std::string& system) const {
    std::optional<double> least;
    if (const ByThreads* figures = find(workload, system)) {
      for (const auto& [threads, figure] : *figures) least = std::min(least.value_or(figure.ns), figure.ns);
    }
    return least;
  }

  std::vector<Workload> workloads;
  std::map<std::string, ByThreads> medians{};  // by "workload/system"
  benchmark::UserCounters latency{};
};

void print_tables(std::ostream& out, const Figures& figures);
void draw_plots(const std::string& folder, const Figures& figures);

}  // namespace bench
