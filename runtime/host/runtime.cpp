#include <cellflow/runtime.hpp>
#include <optional>
#include <tuple>

#include "runtime/durable/pruning.hpp"
#include "runtime/durable/saved_runs.hpp"
#include "runtime/graph/plan_owner.hpp"
#include "runtime/host/admission.hpp"
#include "runtime/host/after_fork.hpp"
#include "runtime/host/engine.hpp"
#include "runtime/host/run.hpp"
#include "runtime/host/runtime_access.hpp"
#include "runtime/host/submission.hpp"
#include "runtime/threads/async_wait.hpp"
#include "state/memory/memory_data.hpp"
#include "trace/checkpoints/run_log.hpp"

namespace cellflow {
namespace detail {
namespace {

std::shared_ptr<ResultData> wait_and_run(Engine& engine, Admission& admission, const Inputs& inputs,
                                         const Executor::CacheClaim& cache) {
  while (Permit* permit = admission.next_wait()) {
    const bool is_held = block_until_held(*permit, admission.stop().token());
    // A shutdown stops the runs one by one, and the end of one must not let the next one start.
    const bool is_shutting_down = engine.registry.is_stopping_runs();
    if (is_shutting_down) admission.stop().request(StopState::Reason::shutdown);
    if (!is_held || is_shutting_down) return admission.end_unstarted();
  }
  TaskGroup tasks = admission.make_task_group();
  Run run(engine, admission, tasks, inputs);
  tasks.run_on_caller(cache, [&](const TaskRunner& runner) -> Task& { return run.begin_on_caller(runner); });
  return run.take_result();
}

std::shared_ptr<ResultData> run_on_caller(Engine& engine, const PlanOwner& plan, const Inputs& inputs,
                                          const RunOptions& options, const std::vector<Answer>* answers) {
  const RunRegistry::Registration registration(engine.registry);
  const bool has_own_stop = Admission::needs_own_stop(*plan.plan(), options);
  StopState own_stop(engine.registry.shutdown_token());
  own_stop.expect_shutdown_at(engine.registry.shared_stop());
  try {
    Admission admission(engine, {.plan = plan.share(registration.index()),
                                 .options = options,
                                 .answers = answers,
                                 .stop = has_own_stop ? own_stop : engine.registry.shared_stop(),
                                 .counters = registration.counters(),
                                 .submitted = false});
    std::optional<AttachedHook> hook;
    if (has_own_stop) hook.emplace(registration.hook_of_call(), own_stop);
    std::shared_ptr<ResultData> result =
        wait_and_run(engine, admission, inputs, registration.cache_in(engine.executor));
    admission.count_end(result->ending.status);
    return result;
  } catch (...) {
    registration.counters().count_refusal();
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
          .traceparent = options.traceparent,
          .run_context = options.run_context,
          .on_event = options.on_event,
          .trace_level = options.trace_level};
}

}  // namespace

CheckpointStore& RuntimeAccess::checkpoint_store(const Runtime& runtime) noexcept {
  return runtime.engine_->durable.store();
}

void RuntimeAccess::keep_spans_in_memory(Runtime& runtime, TraceLevel level) noexcept {
  runtime.engine_->trace_level = level;
}

}  // namespace detail

Runtime::Runtime(const RuntimeOptions& options) : engine_(std::make_unique<detail::Engine>(options)) {}

Runtime::~Runtime() {
  if (engine_->is_inherited() && !detail::can_destroy_after_fork(*engine_)) {
    std::ignore = engine_.release();
    return;
  }
  engine_->shut_down({});
}

Result Runtime::run(const Plan& plan, const Inputs& inputs, const RunOptions& options) {
  return Result(detail::run_on_caller(*engine_, *plan.owner_, inputs, options, nullptr));
}

Result Runtime::resume(const Plan& plan, const std::string& request_id, const ResumeOptions& options) {
  return Result(
      detail::run_on_caller(*engine_, *plan.owner_, {}, detail::as_run(request_id, options), &options.answers));
}

RunHandle Runtime::submit(const Plan& plan, Inputs inputs, RunOptions options) {
  return detail::Submission::submit(*engine_, *plan.owner_, std::move(inputs), std::move(options), std::nullopt);
}

RunHandle Runtime::submit_resume(const Plan& plan, const std::string& request_id, ResumeOptions options) {
  RunOptions run_options = detail::as_run(request_id, options);
  return detail::Submission::submit(*engine_, *plan.owner_, {}, std::move(run_options), std::move(options.answers));
}

void Runtime::shutdown(Duration grace) {
  engine_->shut_down(grace.nanoseconds());
  engine_->flush();
}

RuntimeStats Runtime::stats() const noexcept { return engine_->stats(); }

void Runtime::flush() { engine_->flush(); }

std::size_t Runtime::threads() const noexcept { return engine_->executor.threads(); }

std::optional<SavedRun> Runtime::saved_run(const std::string& request_id) const {
  return detail::saved_run(engine_->durable.usable(), request_id);
}

std::vector<SavedRun> Runtime::saved_runs() const { return detail::saved_runs(engine_->durable.usable()); }

std::vector<Checkpoint> Runtime::checkpoints(const std::string& request_id) const {
  return detail::RunLog(engine_->durable.usable().store(), request_id).checkpoints();
}

Memory Runtime::memory_at(const std::string& request_id, std::uint64_t sequence, const MemoryManager& manager) const {
  const Map fields = detail::RunLog(engine_->durable.usable().store(), request_id).memory_at(sequence);
  return detail::ManagerData::of(manager)->restore(fields);
}

std::string Runtime::fork(const std::string& request_id, std::uint64_t sequence, const ForkOptions& options) {
  return detail::fork_run(engine_->durable.usable(), request_id, sequence, options);
}

void Runtime::discard(const std::string& request_id) { detail::discard_run(engine_->durable.usable(), request_id); }

Session Runtime::session(std::string id, const MemoryManager& manager) {
  return {engine_->durable.usable(), std::move(id), manager};
}

void Runtime::prune(Time time) { detail::prune_before(engine_->durable.usable(), time); }

}  // namespace cellflow
