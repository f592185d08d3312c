#pragma once

#include <cellflow/cellflow.hpp>
#include <utility>

#include "workloads.hpp"

namespace bench {

// Runs the plan in the way that `start` says, and waits for its result. `inputs` is a cellflow::Inputs.
template <class Inputs = cellflow::Inputs>
cellflow::Result result_of(cellflow::Runtime& runtime, Start start, const cellflow::Plan& plan, Inputs&& inputs) {
  if (start == Start::run) return runtime.run(plan, inputs);
  return runtime.submit(plan, std::forward<Inputs>(inputs)).get();
}

}  // namespace bench
