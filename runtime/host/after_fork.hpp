// What a Runtime can still do in the child of a fork(). The child has a copy of the Runtime, but none of the threads
// that the parent had started for it. Whatever would wait for one of those is refused.
#pragma once

#include <cellflow/options.hpp>

#include "runtime/graph/plan_data.hpp"
#include "runtime/host/engine.hpp"

namespace cellflow::detail {

// These are for an Engine that is_inherited(). The first throws Error if the run needs a thread that is not there.
void check_run_after_fork(const Engine& engine, const PlanData& plan, const RunOptions& options, bool submitted);
bool has_lost_threads(const Engine& engine) noexcept;

// If this is false, the Engine must be left as it is, and never destroyed.
bool can_destroy_after_fork(const Engine& engine) noexcept;

}  // namespace cellflow::detail
