#pragma once

#include <cellflow/runtime.hpp>

#include "trace/store/checkpoint_store.hpp"

namespace cellflow::detail {

// What the project's own programs need of a Runtime beyond its public interface.
struct RuntimeAccess {
  // The store that holds the Runtime's checkpoints. A batch saves its results there too.
  static CheckpointStore& checkpoint_store(const Runtime& runtime);

  // As Runtime::submit_resume(), but the run joins the queue of its session at once, as a new one would. If the plan
  // has changed and `allows_changes` is set, the run keeps its checkpoints if it can, and otherwise starts again.
  static RunHandle resume_in_order(Runtime& runtime, const Plan& plan, RunOptions options, bool allows_changes);

  // Whether the plan is that of a saved run, or only adds to it.
  static bool can_resume(const Runtime& runtime, const Plan& plan, const std::string& request_id);

  // See Durability::leave_resuming_to_caller().
  static void leave_resuming_to_caller(Runtime& runtime) noexcept;

  // Makes a Runtime that has no database keep each run's spans in memory, with all that `level` would store. It must
  // be called before the first run.
  static void keep_spans_in_memory(Runtime& runtime, TraceLevel level) noexcept;
};

}  // namespace cellflow::detail
