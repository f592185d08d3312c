#pragma once

#include <mutex>
#include <string>
#include <unordered_set>

#include "trace/store/checkpoint_store.hpp"

namespace cellflow::detail {

// The rows that describe plans, each of which any number of durable runs share.
//
// Threads: any number.
class PlanRecords {
 public:
  explicit PlanRecords(CheckpointStore& store) noexcept : store_(store) {}

  // Writes changes that make a run of this plan, and with them the plan's row unless that is known to be there.
  void write_with(const std::string& name, const std::string& bytes, Changes changes);

  // Deletes those that no run names.
  void prune();

 private:
  std::unordered_set<std::string> unnamed() const;

  CheckpointStore& store_;
  std::mutex pruning_mutex_;
  std::mutex mutex_;
  std::unordered_set<std::string> written_;  // since the last prune() began
};

}  // namespace cellflow::detail
