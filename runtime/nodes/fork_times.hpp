// A node that forks takes longer than its threads work on it, or less long. These events let the trace tell how long
// they did work. Each must be added before its task leaves the fork, since the run may end right after that.
#pragma once

#include <cstdint>

#include "runtime/executor/quick_clock.hpp"
#include "runtime/executor/task_runner.hpp"
#include "runtime/nodes/active_run.hpp"

namespace cellflow::detail {

// The run must record spans.
inline std::int64_t trace_time(const ActiveRun& run) noexcept { return run.spans->trace.at(QuickClock::now()); }

// Notes that a task has worked on the loop `node`, whose span is `span`, from `start_ns` until now.
inline void trace_part(const ActiveRun& run, TaskRunner& runner, std::uint32_t node, std::uint64_t span,
                       std::int64_t start_ns) noexcept {
  run.spans->trace.add(runner.trace_buffer(), runner.thread(),
                       {.parent_id = span,
                        .start_ns = start_ns,
                        .duration_ns = trace_time(run) - start_ns,
                        .node = run.plan.nodes[node].shown,
                        .form = TraceEvent::Form::part});
}

inline void trace_correction(const ActiveRun& run, TaskRunner& runner, std::uint32_t node, std::int64_t ns) noexcept {
  run.spans->trace.add(runner.trace_buffer(), runner.thread(),
                       {.duration_ns = ns, .node = run.plan.nodes[node].shown, .form = TraceEvent::Form::correction});
}

}  // namespace cellflow::detail
