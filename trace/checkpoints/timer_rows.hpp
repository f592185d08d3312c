// The durable timers. They are stored by plan and then by time, so that nothing need be in memory until one is due.
#pragma once

#include <cellflow/history.hpp>
#include <cstddef>
#include <string>
#include <vector>

#include "trace/store/checkpoint_store.hpp"

namespace cellflow::detail {

// Says that a run is to go on at a time.
struct TimerRow {
  void put(Changes& changes) const;
  void erase(Changes& changes) const;

  std::string plan;  // the name of the run's PlanRecord
  Time time;
  std::string request_id;
};

// Returns the name of each plan that has a timer.
std::vector<std::string> plans_with_timers(const CheckpointReader& store);

// Returns the plan's earliest timers.
std::vector<TimerRow> first_timers(const CheckpointReader& store, const std::string& plan, std::size_t limit);

}  // namespace cellflow::detail
