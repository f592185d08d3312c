#include <cellflow/runtime.hpp>

#include "runtime/graph/plan_owner.hpp"
#include "runtime/host/admission.hpp"
#include "runtime/host/run.hpp"
#include "runtime/host/runtime_access.hpp"
#include "runtime/host/submission.hpp"

namespace cellflow {
namespace detail {
namespace {

std::shared_ptr<ResultData> wait_and_run(Admission& launch, const Inputs& inputs) {
  while (Permit* pass = launch.next_wait()) {
    if (!block_at(*pass, launch.halt().token())) return launch.end_unstarted();
  }
  Run run(launch, inputs);
  run.execute();
  return run.take_result();
}

std::shared_ptr<ResultData> run_on_caller(Engine& engine, const PlanOwner& plan, const Inputs& inputs,
                                          const RunOptions& options, const std::vector<Answer>* answers) {
  RunRegistry::Registration visit(engine.intake());
  try {
    Admission launch(engine,
                     {plan.plan(), plan.share(visit.index()), options, answers, visit.halt(), visit.counters(), false});
    visit.let_shutdown_stop_it();
    std::shared_ptr<ResultData> result = wait_and_run(launch, inputs);
    launch.count_end(result->status);
    return result;
  } catch (...) {
    visit.counters().count_refusal();
    throw;
  }
}

RunOptions as_run(const std::string& request_id, const ResumeOptions& options) {
  if (request_id.empty()) throw CheckpointError("a resume needs the request id of a durable run");
  return {.request_id = request_id,
          .keep_frames = options.keep_frames,
          .stop_token = options.stop_token,
          .durable = true,
          .deadline = options.deadline,
          .traceparent = options.traceparent};
}

}  // namespace

CheckpointStore& RuntimeAccess::checkpoint_store(const Runtime& runtime) noexcept {
  return runtime.engine_->vault().store();
}

void RuntimeAccess::keep_spans_in_memory(Runtime& runtime, TraceLevel level) noexcept {
  runtime.engine_->keep_spans_at(level);
}

}  // namespace detail

Runtime::Runtime(const RuntimeOptions& options) : engine_(std::make_unique<detail::Engine>(options)) {}

Runtime::~Runtime() { engine_->shut_down({}); }

Result Runtime::run(const Plan& plan, const Inputs& inputs, const RunOptions& options) {
  return Result(detail::run_on_caller(*engine_, *plan.owner_, inputs, options, nullptr));
}

Result Runtime::resume(const Plan& plan, const std::string& request_id, const ResumeOptions& options) {
  return Result(
      detail::run_on_caller(*engine_, *plan.owner_, {}, detail::as_run(request_id, options), &options.answers));
}

RunHandle Runtime::submit(const Plan& plan, Inputs inputs, RunOptions options) {
  return detail::Submission::submit(*engine_,
                                    {plan.owner_->plan(), std::move(inputs), std::move(options), std::nullopt});
}

RunHandle Runtime::submit_resume(const Plan& plan, const std::string& request_id, ResumeOptions options) {
  return detail::Submission::submit(
      *engine_, {plan.owner_->plan(), {}, detail::as_run(request_id, options), std::move(options.answers)});
}

void Runtime::shutdown(Duration grace) {
  engine_->shut_down(grace.nanoseconds());
  engine_->flush();
}

RuntimeStats Runtime::stats() const noexcept { return engine_->stats(); }

void Runtime::flush() { engine_->flush(); }

std::size_t Runtime::threads() const noexcept { return engine_->arena().threads(); }

}  // namespace cellflow
