#include "runtime/host/after_fork.hpp"

#include "runtime/threads/process_mark.hpp"

namespace cellflow::detail {

bool has_lost_threads(const Engine& engine) noexcept {
  return engine.writer || engine.executor.is_inherited() || engine.timers.started().is_inherited() ||
         engine.blocking_pool.started().is_inherited() || engine.resumer.started().is_inherited();
}

// run() needs none of the executor's threads, since its caller can do all of the work.
void check_run_after_fork(const Engine& engine, const PlanData& plan, const RunOptions& options, bool submitted) {
  if (engine.writer) refuse_after_fork("use the database");
  if (submitted && has_lost_threads(engine)) refuse_after_fork("submit a run");
  if (engine.timers.started().is_inherited() && (plan.has_policies || options.deadline))
    refuse_after_fork("run a plan that may need a timer");
  if (engine.resumer.started().is_inherited() && plan.can_pause) refuse_after_fork("run a plan that can pause");
  if (engine.blocking_pool.started().is_inherited() && plan.waits) refuse_after_fork("run a plan that waits");
}

// A shutdown would wait for ever for a run that another thread of the parent was in. So it is risked only where it is
// needed, to end the threads that this process has started.
bool can_destroy_after_fork(const Engine& engine) noexcept {
  const bool has_threads = engine.executor.has_threads() || engine.timers.started().is_of_this_process() ||
                           engine.blocking_pool.started().is_of_this_process() ||
                           engine.resumer.started().is_of_this_process();
  return has_threads && !has_lost_threads(engine);
}

}  // namespace cellflow::detail
