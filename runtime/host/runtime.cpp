#include <cellflow/runtime.hpp>
#include <optional>
#include <tuple>

#include "runtime/durable/plan_identity.hpp"
#include "runtime/durable/pruning.hpp"
#include "runtime/durable/saved_runs.hpp"
#include "runtime/graph/access.hpp"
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

void abandon(Journal* journal, const std::exception_ptr& refusal) noexcept {
  if (journal == nullptr) return;
  journal->abandon(refusal);
  try {
    if (journal->has_written()) journal->store().wait_until_committed();
  } catch (...) {  // NOLINT(bugprone-empty-catch): the caller learns of the stop or the refusal
  }
}

std::shared_ptr<ResultData> wait_and_run(Engine& engine, Admission& admission, const Inputs& inputs,
                                         const Executor::CacheClaim& cache) {
  while (Permit* permit = admission.next_wait()) {
    const bool is_held = block_until_held(*permit, admission.stop().token());
    // A shutdown stops the runs one by one, and the end of one must not let the next one start.
    const bool is_shutting_down = engine.registry.is_stopping_runs();
    if (is_shutting_down) admission.stop().request(StopState::Reason::shutdown);
    if (is_held && !is_shutting_down) continue;
    abandon(admission.journal(), nullptr);
    return admission.end_unstarted();
  }
  TaskGroup tasks = admission.make_task_group();
  Run run(engine, admission, tasks, inputs);
  tasks.run_on_caller(cache, [&](const TaskRunner& runner) -> Task& { return run.begin_on_caller(runner); });
  return run.take_result();
}

std::shared_ptr<ResultData> run_on_caller(Engine& engine, const PlanOwner& plan, const Inputs& inputs,
                                          const RunOptions& options, const Resumption* resumption) {
  const RunRegistry::Registration registration(engine.registry);
  const bool has_own_stop = Admission::needs_own_stop(*plan.plan(), options);
  StopState own_stop(engine.registry.shutdown_token());
  own_stop.expect_shutdown_at(engine.registry.shared_stop());
  try {
    Admission admission(engine, {.plan = plan.share(registration.index()),
                                 .options = options,
                                 .resumption = resumption,
                                 .stop = has_own_stop ? own_stop : engine.registry.shared_stop(),
                                 .counters = registration.counters(),
                                 .submitted = false});
    std::optional<AttachedHook> hook;
    if (has_own_stop) hook.emplace(registration.hook_of_call(), own_stop);
    try {
      if (resumption != nullptr && !resumption->answers.empty()) admission.journal()->accept(nullptr);
      std::shared_ptr<ResultData> result =
          wait_and_run(engine, admission, inputs, registration.cache_in(engine.executor));
      admission.count_end(result->ending.status);
      return result;
    } catch (...) {
      abandon(admission.journal(), std::current_exception());
      throw;
    }
  } catch (...) {
    registration.counters().count_refusal();
    throw;
  }
}

// An interrupted run of the same session goes first.
void recover_session_of(Engine& engine, const PlanOwner& plan, const RunOptions& options) {
  if (!options.session_id.empty() && plan.plan()->memory && engine.writer)
    engine.resumer.recover_session(plan.plan(), options);
}

}  // namespace

CheckpointStore& RuntimeAccess::checkpoint_store(const Runtime& runtime) {
  return runtime.engine_->durable.for_reading().store();
}

RunHandle RuntimeAccess::resume_in_order(Runtime& runtime, const Plan& plan, RunOptions options, bool allows_changes) {
  auto resumption = std::make_unique<const Resumption>(
      Resumption{.allows_additions = allows_changes, .restarts_if_changed = allows_changes});
  return Submission::submit(*runtime.engine_, GraphAccess::owner(plan), {}, std::move(options), std::move(resumption));
}

bool RuntimeAccess::can_resume(const Runtime& runtime, const Plan& plan, const std::string& request_id) {
  const CheckpointStore& store = checkpoint_store(runtime);
  const RunLog log(store, request_id);
  const std::string name = log.plan_name(log.record());
  const PlanIdentity& identity = PlanIdentity::of(*GraphAccess::owner(plan).plan());
  return identity.name == name || identity.changes_besides_additions(RunLog::plan(store, name)).empty();
}

void RuntimeAccess::leave_resuming_to_caller(Runtime& runtime) noexcept {
  runtime.engine_->durable.leave_resuming_to_caller();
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
  detail::recover_session_of(*engine_, *plan.owner_, options);
  return Result(detail::run_on_caller(*engine_, *plan.owner_, inputs, options, nullptr));
}

Result Runtime::resume(const Plan& plan, const std::string& request_id, const ResumeOptions& options) {
  const detail::Resumption resumption{.answers = options.answers, .allows_additions = options.allow_additions};
  return Result(detail::run_on_caller(*engine_, *plan.owner_, {},
                                      detail::Submission::options_of_resume(request_id, options), &resumption));
}

RunHandle Runtime::submit(const Plan& plan, Inputs inputs, RunOptions options) {
  detail::recover_session_of(*engine_, *plan.owner_, options);
  return detail::Submission::submit(*engine_, *plan.owner_, std::move(inputs), std::move(options), nullptr);
}

RunHandle Runtime::submit_resume(const Plan& plan, const std::string& request_id, ResumeOptions options) {
  RunOptions run_options = detail::Submission::options_of_resume(request_id, options);
  auto resumption = std::make_unique<const detail::Resumption>(
      detail::Resumption{.answers = std::move(options.answers), .allows_additions = options.allow_additions});
  return detail::Submission::submit(*engine_, *plan.owner_, {}, std::move(run_options), std::move(resumption));
}

RecoveryReport Runtime::recover(const std::vector<Plan>& plans) {
  for (const Plan& plan : plans) engine_->resumer.add_plan(plan.owner_->plan());
  return engine_->resumer.recover();
}

bool Runtime::cancel(const std::string& request_id) {
  return detail::cancel_run(engine_->durable.for_writing(), request_id);
}

void Runtime::shutdown(Duration grace) {
  engine_->shut_down(grace.nanoseconds());
  engine_->flush();
}

RuntimeStats Runtime::stats() const noexcept { return engine_->stats(); }

void Runtime::flush() { engine_->flush(); }

std::size_t Runtime::threads() const noexcept { return engine_->executor.threads(); }

std::optional<SavedRun> Runtime::saved_run(const std::string& request_id) const {
  return detail::saved_run(engine_->durable.for_reading(), request_id);
}

std::vector<SavedRun> Runtime::saved_runs() const { return saved_runs({}); }

std::vector<SavedRun> Runtime::saved_runs(const SavedRunFilter& filter) const {
  return detail::saved_runs(engine_->durable.for_reading(), filter);
}

std::vector<Checkpoint> Runtime::checkpoints(const std::string& request_id) const {
  return detail::RunLog(engine_->durable.for_reading().store(), request_id).checkpoints();
}

Memory Runtime::memory_at(const std::string& request_id, std::uint64_t sequence, const MemoryManager& manager) const {
  const Map fields = detail::RunLog(engine_->durable.for_reading().store(), request_id).memory_at(sequence);
  return detail::ManagerData::of(manager)->restore(fields);
}

std::string Runtime::fork(const std::string& request_id, std::uint64_t sequence, const ForkOptions& options) {
  return detail::fork_run(engine_->durable.for_writing(), request_id, sequence, options);
}

void Runtime::discard(const std::string& request_id) {
  detail::discard_run(engine_->durable.for_writing(), request_id);
}

Session Runtime::session(std::string id, const MemoryManager& manager) {
  return {engine_->durable.for_reading().owner(), std::move(id), manager};
}

void Runtime::prune(Time time) { detail::prune_before(engine_->durable.for_writing(), time); }

}  // namespace cellflow
