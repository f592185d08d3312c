#pragma once

#include <cellflow/runtime.hpp>
#include <functional>
#include <memory>
#include <string>

#include "runtime/cli/commands.hpp"
#include "runtime/workflow/record_plan.hpp"

namespace cellflow::detail {

// One version of a workflow, compiled for the server.
struct ServedWorkflow {
  // `store` gives the store that holds cached answers, and is first called when a run needs one. Throws WorkflowError.
  static ServedWorkflow make(const Flow& flow, std::size_t threads, std::function<CheckpointStore&()> store,
                             const std::function<void(const std::string& line)>& say);

  std::shared_ptr<const RecordPlan> plan;
  std::string version;
  std::shared_ptr<CallServices> calls;
  CallLoad load;
};

}  // namespace cellflow::detail
