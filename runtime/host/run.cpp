#include "runtime/host/run.hpp"

#include <exception>
#include <new>
#include <utility>

#include "runtime/host/inputs.hpp"
#include "runtime/nodes/commit_wait.hpp"
#include "runtime/nodes/failures.hpp"
#include "state/cells/span_log.hpp"
#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

RunMode mode_of(const Admission& admission) noexcept {
  const bool durable = admission.journal() != nullptr && admission.journal()->is_durable();
  return admission.trace_level() != TraceLevel::off || durable || admission.options().on_event ? RunMode::recorded
                                                                                               : RunMode::plain;
}

}  // namespace

Run::Run(Engine& engine, const Admission& admission, TaskGroup& tasks, const Inputs& inputs)
    : engine_(engine),
      admission_(admission),
      journal_(admission.journal()),
      result_(admission.make_result()),
      active_{.plan = admission.plan(),
              .state = result_->state,
              .tasks = tasks,
              .stop = admission.stop(),
              .waits = *this,
              .waiting_iterations = waiting_iterations_,
              .caller_data = admission.options().caller_data,
              .threads = engine.executor.threads(),
              .keeps_frames = admission.options().keep_frames,
              .mode = mode_of(admission)},
      levels_{active_.plan.constants.slots().data(), StateCore::of(result_->state).main_frame().slots().data()},
      main_{.slots = levels_[main_level],
            .levels = levels_.data(),
            .stop = &active_.stop,
            .recursion = &recursion_,
            .retained = true},
      top_(active_, active_.plan.blocks[0], main_) {
  if (journal_ != nullptr) {
    active_.recorder = journal_->recorder();
    active_.firings = journal_->firings();
    if (journal_->is_durable() && engine.durable.waits_for_commits())
      active_.commits_before_successors = &journal_->store();
    if (active_.plan.parks) active_.parking = active_.recorder->waits().get();
  }
  if (journal_ != nullptr && admission.resumes()) {
    bind_inputs(active_.plan, journal_->saved_inputs(), main_.slots);
  } else {
    bind_inputs(active_.plan, inputs, main_.slots);
  }
  const RunOptions& options = admission.options();
  if (active_.plan.memory || options.memory) bind_memory();
  if (!options.tags.empty()) result_->state.add_tags(options.tags);
  if (options.on_event) active_.events = &events_.emplace(options.on_event, active_.stop);
}

const std::shared_ptr<AsyncSemaphore>& Run::resource(std::uint32_t index) const noexcept {
  return admission_.resources()[index];
}

BlockingPool::Job::Settings Run::job_settings() const noexcept {
  return {.owner = this,
          .permits = admission_.permits(),
          .float_mode = active_.tasks.float_mode(),
          .awaited = admission_.may_be_awaited()};
}

void Run::bind_memory() {
  const PlanData& plan = active_.plan;
  const std::optional<Memory>& given = admission_.options().memory;
  if (!plan.memory)
    throw InputError(plan.schema.name + " was given a memory, but uses none; call use_memory() on its Graph");
  const PlanMemory& memory = *plan.memory;
  main_.slots[memory.first_slot].publish(given ? wrap<Memory>(memory.manager->load(*given).memory) : memory.initial);
}

void Run::start_trace(const TaskRunner& runner) {
  const TraceLevel level = admission_.trace_level();
  trace_ = admission_.start_trace(*result_, runner.trace_buffer());
  if (level == TraceLevel::off) return;
  spans_.emplace(SpanOutput{.trace = *trace_,
                            .with_values = level == TraceLevel::values,
                            .only_totals = level == TraceLevel::totals,
                            .max_value_bytes = engine_.max_value_bytes});
  active_.spans = &*spans_;
}

Task& Run::begin_on_caller(const TaskRunner& runner) {
  const bool needs_commit = journal_ != nullptr && journal_->begin(main_, active_.labels());
  if (needs_commit) journal_->store().wait_until_committed();
  if (has_trace()) start_trace(runner);
  return *this;
}

Task& Run::begin_without_caller(const TaskRunner& runner) {
  const bool needs_commit = journal_ != nullptr && journal_->begin(main_, active_.labels());
  if (has_trace()) start_trace(runner);
  return needs_commit ? *after_commit() : *this;
}

// Returns a task that resumes this Run once all that it has written is committed.
Task* Run::after_commit() noexcept {
  return detail::after_commit(journal_->store(), active_.tasks, active_.stop, *this);
}

Task* Run::resume(TaskRunner& runner) noexcept {
  if (phase_ == Phase::starting) {
    phase_ = Phase::running;
    if (journal_ != nullptr && journal_->course() >= Journal::Course::saved_outputs) {
      do_without_nodes();
    } else if (Task* inner = top_.start(runner, *this, 0)) {
      return inner;
    }
  }
  if (phase_ == Phase::running) {
    phase_ = Phase::concluded;
    conclude();
    if (journal_ != nullptr && journal_->has_written()) return after_commit();
  }
  finish(runner);
  return nullptr;
}

void Run::do_without_nodes() noexcept {
  try {
    if (journal_->course() == Journal::Course::saved_outputs) {
      const Map outputs = journal_->saved_outputs();
      for (const PlanOutput& output : active_.plan.outputs) {
        Slot& slot = output.operand.slot_in(main_.levels);
        if (slot.status() == SlotStatus::absent) slot.publish(outputs.at(output.name));
      }
      return;
    }
    const std::string why =
        "queued, since the paused run " + in_quotes(journal_->session_holder()) + " holds its session";
    result_->ending.failure = Value::of(Failure(active_.plan.schema.name, {}, why, nullptr, Failure::Kind::paused));
    result_->ending.status = RunStatus::paused;
  } catch (...) {
    fail_as_a_whole();
  }
  result_->has_no_outputs = true;
}

// Every node has finished. This works out how the run has ended, and writes that to the journal.
void Run::conclude() noexcept {
  RunEnding& ending = result_->ending;
  if (top_.failed() || recursion_.is_too_deep()) {
    constexpr std::array status_by_kind{RunStatus::failed, RunStatus::cancelled, RunStatus::paused};
    note_outputs_without_value();
    ending.failure = recursion_.is_too_deep() ? endless_recursion(active_.plan, no_node, main_, active_.plan.max_depth)
                                              : top_.first_failure();
    ending.status = status_by_kind[static_cast<std::size_t>(read<Failure>(ending.failure).kind())];
  }
  if (active_.plan.memory) ending.memory = main_.slots[active_.plan.memory->last_slot].peek();
  if (active_.plan.memory && ending.memory.is_null()) ending.memory = ending.failure;  // No node has run.
  if (events_) fail_if_callback_has(*events_);
  // If the ending cannot be written as it is, the run has failed. The second try writes that failure.
  if (journal_ != nullptr && !try_to_write_end()) try_to_write_end();
}

void Run::fail_if_callback_has(const EventOutput& events) noexcept {
  try {
    events.throw_if_failed();
  } catch (...) {
    fail_as_a_whole();
  }
}

bool Run::try_to_write_end() noexcept {
  try {
    journal_->end(result_->ending, main_);
    return true;
  } catch (...) {
    fail_as_a_whole();
    return false;
  }
}

void Run::settle_journal() {
  journal_->settle();
  const RunRecord& record = journal_->record();
  if (!record.timer || !journal_->has_written()) return;
  // The timer of a run in line is set later, by the run before it.
  engine_.resumer.note_timer(admission_.shared_plan(), record.has_started ? *record.timer : Time::max());
}

void Run::finish(TaskRunner& runner) noexcept {
  try {
    if (journal_ != nullptr) settle_journal();
  } catch (...) {
    engine_.resumer.note_failure();
    fail_as_a_whole();
  }
  if (trace_) {
    const RunEnding& ending = result_->ending;
    const char* error = ending.failure.is_null() ? "" : read<Failure>(ending.failure).what();
    trace_->finish(runner.trace_buffer(), to_string(ending.status), error, active_.labels());
  }
  runner.close_group();
}

std::shared_ptr<ResultData> Run::take_result() noexcept {
  StateCore::of(result_->state).end_run();
  return std::move(result_);
}

// Fails the run with the exception that is being handled, which belongs to no node.
void Run::fail_as_a_whole() noexcept {
  const PlanData& plan = active_.plan;
  RunEnding& ending = result_->ending;
  ending.status = RunStatus::failed;
  try {
    ending.failure = Value::of(Failure(plan.schema.name, {}, current_exception_message(), std::current_exception()));
  } catch (const std::bad_alloc&) {
    ending.failure = plan.out_of_memory;
  }
  if (plan.memory) ending.memory = ending.failure;
}

// The statuses are copied now, because a later write through Result::state() would hide them.
void Run::note_outputs_without_value() noexcept {
  try {
    for (const PlanOutput& output : active_.plan.outputs) {
      result_->has_no_value.push_back(levels_[output.operand.level][output.operand.slot].status() != SlotStatus::set);
    }
  } catch (const std::bad_alloc&) {
    result_->has_no_outputs = true;
  }
}

}  // namespace cellflow::detail
