#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "trace/store/plan_shape.hpp"
#include "trace/store/sqlite.hpp"

namespace cellflow::detail {

struct StoredPlan {
  std::int64_t id = 0;
  std::vector<std::int64_t> name_ids;  // by node
};

// Stores each plan and each node name once per file, however many runs and processes use them.
//
// Threads: only the writer thread, inside a transaction.
class PlanTable {
 public:
  explicit PlanTable(Connection& connection);

  std::shared_ptr<const StoredPlan> plan(const std::shared_ptr<const PlanShape>& shape);
  std::int64_t name_id(const std::string& node, const std::string& parent);

  // Deletes the plans and names that no run uses. Every open run must already have its row.
  void prune();

 private:
  struct Known {
    // This pointer expires with the shape, so a reused address is not mistaken for the same plan.
    std::weak_ptr<const PlanShape> shape;
    std::shared_ptr<const StoredPlan> stored;
  };

  StoredPlan store(const PlanShape& shape);

  Connection& connection_;
  Statement find_name_;
  Statement insert_name_;
  Statement find_plan_;
  Statement insert_plan_;
  std::unordered_map<const PlanShape*, Known> known_;
  std::size_t prune_at_ = 0;
};

}  // namespace cellflow::detail
