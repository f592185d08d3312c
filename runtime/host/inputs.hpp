#pragma once

#include <cellflow/inputs.hpp>

#include "runtime/graph/plan_data.hpp"

namespace cellflow::detail {

// Publishes the inputs, and the defaults of those left out, in the frame of `main`. Throws InputError.
void bind_inputs(const PlanData& plan, const Inputs& inputs, Slot* main);

// Converts the inputs to the plan's types now, and throws the InputError that bind_inputs() would throw later.
void conform_inputs(const PlanData& plan, Inputs& inputs);

}  // namespace cellflow::detail
