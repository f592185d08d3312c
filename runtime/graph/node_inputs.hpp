#pragma once

#include "runtime/graph/plan_data.hpp"

namespace cellflow::detail {

// Gives each node a variable for each of its arguments, which pulls from the argument's source. They are named `input`,
// or `input0`, `input1` and so on, and come after all the other variables of `schema`, which is a copy of the plan's.
void add_node_inputs(const PlanData& plan, SchemaData& schema);

}  // namespace cellflow::detail
