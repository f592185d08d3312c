#include <cellflow/workflow.hpp>

#include "runtime/workflow/record_plan.hpp"

namespace cellflow {
namespace detail {

// The data that the copies of one Workflow share.
struct LoadedWorkflow {
  RecordPlan plan;
  std::vector<std::string> warnings;
  std::optional<MemoryManager> manager;
};

namespace {

template <class Use>
auto with_values(const RecordPlan& plan, const Map& record, Use use) {
  try {
    return use(plan.values_of(record));
  } catch (const Error& error) {
    throw InputError(plan.plan().name() + ": " + error.what());
  }
}

}  // namespace
}  // namespace detail

Workflow Workflow::load(const std::string& path, const WorkflowOptions& options) {
  const std::shared_ptr<const detail::WorkflowSpec> spec = detail::read_workflow(path);
  check_gives_one_map(*spec, "a workflow that a program loads");
  detail::ValueGraph graph(spec->name);
  detail::Lowering lowering(graph, options.functions);
  detail::RecordPlan plan(*spec, graph, lowering, {.params = params_of(*spec, options.params, false)});
  return Workflow(std::make_shared<const detail::LoadedWorkflow>(detail::LoadedWorkflow{
      std::move(plan), lowering.warnings(), spec->memory ? std::optional(spec->memory->manager) : std::nullopt}));
}

const Plan& Workflow::plan() const noexcept { return loaded_->plan.plan(); }

const std::vector<std::string>& Workflow::warnings() const noexcept { return loaded_->warnings; }

const std::optional<MemoryManager>& Workflow::memory_manager() const noexcept { return loaded_->manager; }

std::optional<Inputs> Workflow::inputs(const Map& record) const {
  const detail::RecordPlan& plan = loaded_->plan;
  return detail::with_values(plan, record, [&](const List& values) {
    return plan.is_kept(values) ? std::optional(plan.inputs_of(values)) : std::nullopt;
  });
}

std::string Workflow::session_id(const Map& record) const {
  const detail::RecordPlan& plan = loaded_->plan;
  return detail::with_values(plan, record, [&](const List& values) { return plan.session_of(values); });
}

}  // namespace cellflow
