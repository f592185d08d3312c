// The two ways in which a saved run is changed so that it can go on. The caller must hold the run's turn. Both commit
// their changes, and make the same changes to the `header` and the `record` that they are given.
#pragma once

#include "runtime/durable/durable_store.hpp"
#include "runtime/graph/plan_data.hpp"
#include "trace/checkpoints/run_rows.hpp"

namespace cellflow::detail {

// Makes the run one of `plan`. To keep its checkpoints, that must only add to the plan that the run had. Without them,
// the run has yet to start.
void move_to_plan(DurableStore& durable, const PlanData& plan, RunHeader& header, RunRecord& record,
                  bool keeps_checkpoints = true);

// Makes the run one that has yet to start in its session. It keeps the checkpoints of the nodes that come before the
// first one that reads the memory.
void forget_use_of_memory(DurableStore& durable, const PlanData& plan, RunHeader& header, RunRecord& record);

}  // namespace cellflow::detail
