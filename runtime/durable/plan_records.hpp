#pragma once

#include <mutex>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "trace/store/checkpoint_store.hpp"

namespace cellflow::detail {

// The rows that describe plans. Any number of durable runs share the row of their plan.
//
// Threads: any number.
class PlanRecords {
 public:
  explicit PlanRecords(CheckpointStore& store) noexcept : store_(store) {}

  // Writes the changes that create a run of the plan `name`. It adds the plan's row, unless that is known to be there.
  void write_with(const std::string& name, const std::string& bytes, Changes changes);

  std::string version_of(const std::string& name);

  // Deletes the rows of plans that no run names.
  void prune();

 private:
  std::unordered_set<std::string> unnamed() const;

  CheckpointStore& store_;
  std::mutex pruning_mutex_;
  std::mutex mutex_;
  std::unordered_set<std::string> written_;  // the plans of the runs that were written since the last prune() began
  std::mutex versions_mutex_;
  std::unordered_map<std::string, std::string> versions_;
};

}  // namespace cellflow::detail
