#include "runtime/host/run.hpp"

#include "runtime/host/admission.hpp"
#include "runtime/host/inputs.hpp"
#include "runtime/nodes/commit_wait.hpp"

namespace cellflow::detail {

Run::Run(const Admission& launch, const Inputs& inputs)
    : launch_(launch),
      engine_(launch.engine()),
      shared_plan_(launch.plan()),
      plan_(*shared_plan_),
      options_(launch.options()),
      holdings_(launch.holdings()),
      journal_(launch.journal()),
      recorder_(journal_ != nullptr ? journal_->recorder() : nullptr),
      records_spans_(engine_.level() != TraceLevel::off),
      result_(launch.make_result()),
      core_(StateCore::of(result_->state)),
      levels_{plan_.constants.slots().data(), core_.main_frame().slots().data()},
      place_{.slots = levels_[main_level], .levels = levels_.data(), .halt = &launch.halt(), .retained = true},
      top_(*this, plan_.blocks[0], place_) {
  launch.resumes() ? bind_inputs(plan_, launch.journal()->saved_inputs(), place_.slots)
                   : bind_inputs(plan_, inputs, place_.slots);
  bind_memory();
  result_->state.add_tags(options_.tags);
  if (records_spans_ || recorder_ != nullptr) place_.halt->demand_care();
}

const std::shared_ptr<AsyncSemaphore>& Run::resource(std::uint32_t index) const noexcept {
  return launch_.resources()[index];
}

BlockingPool::Job::Terms Run::job_terms() const noexcept {
  return {.run = this, .holdings = holdings_, .float_mode = float_mode_, .awaited = launch_.may_be_awaited()};
}

void Run::bind_memory() {
  if (!plan_.memory) {
    if (options_.memory)
      throw InputError(plan_.schema.name + " was given a memory, but uses none; call use_memory() on its Graph");
    return;
  }
  const PlanMemory& memory = *plan_.memory;
  place_.slots[memory.first_slot].publish(options_.memory ? wrap<Memory>(memory.manager->load(*options_.memory).memory)
                                                          : memory.initial);
}

void Run::open_inbox() {
  fegetmode(&float_mode_);
  caller_ = std::this_thread::get_id();
  inbox_ = std::make_shared<ReadyQueue>(*this, nullptr);
}

Task* Run::after_checkpoint(Task& next) noexcept {
  return engine_.vault().waits_for_commits() ? after_commit(*this, next) : &next;
}

void Run::start_trace(const TaskRunner& worker) {
  if (!records_spans() && !engine_.writer()) return;
  trace_ = std::make_unique<RunTrace>(engine_.level(), engine_.writer(), worker.buffer(), plan_.shape, core_.labels(),
                                      threads(), options_.traceparent);
  core_.set_log(trace_->take_log());
  result_->run_id = trace_->id();
}

void Run::share(TaskRunner::Unfinished unfinished) {
  if (!inbox_) once_there_is_memory([&] { open_inbox(); });
  const auto inside = [this, &unfinished](TaskGroup& group) {
    TaskRunner::take_over(*this, std::exchange(unfinished, {}), TaskRunner::Seat::arena, &group);
  };
  // Inside the arena a caller sees only its own group's tasks, and not those that come back from a wait.
  const bool waits = plan_.waits || (recorder_ != nullptr && engine_.vault().waits_for_commits());
  try {
    if (!waits && engine_.arena().try_work_through(ThreadScope::in_arena_of(engine_), inside)) return;
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): oneTBB could not let the caller in
  }
  TaskRunner::take_over(*this, unfinished, TaskRunner::Seat::sharing);
}

void Run::execute() {
  if (journal_ != nullptr || plan_.waits) open_inbox();
  TaskRunner::Unfinished unfinished;
  {
    TaskRunner worker(*this, TaskRunner::Seat::outside);
    if (journal_ != nullptr && journal_->begin(place_, core_.labels())) engine_.vault().store().wait_until_committed();
    start_trace(worker);
    unfinished = worker.drive(this);
  }
  if (unfinished.held != nullptr) share(unfinished);
  if (!inbox_) return;
  while (Task* task = inbox_->wait_for_task()) TaskRunner::take_over(*this, {task}, TaskRunner::Seat::sharing);
}

Task& Run::prepare_without_caller(const femode_t& float_mode, std::function<void()> ended) {
  float_mode_ = float_mode;
  inbox_ = std::make_shared<ReadyQueue>(*this, std::move(ended));
  const TaskRunner worker(*this, TaskRunner::Seat::outside);
  const bool after_a_commit = journal_ != nullptr && journal_->begin(place_, core_.labels());
  start_trace(worker);
  return after_a_commit ? *after_commit(*this, *this) : *this;
}

std::shared_ptr<ResultData> Run::take_result() noexcept {
  core_.end_run();
  return std::move(result_);
}

// For the exception that is being handled, which is no node's.
void Run::fail_as_a_whole() noexcept {
  result_->status = RunStatus::failed;
  try {
    result_->failure = Value::of(Failure(plan_.schema.name, {}, current_exception_message(), std::current_exception()));
  } catch (const std::bad_alloc&) {
    result_->failure = plan_.out_of_memory;
  }
  if (plan_.memory) result_->memory = result_->failure;
}

void Run::conclude() noexcept {
  if (top_.failed()) {
    constexpr std::array statuses{RunStatus::failed, RunStatus::cancelled, RunStatus::paused};
    note_outputs_without_value();
    result_->failure = top_.first_failure();
    result_->status = statuses[static_cast<std::size_t>(read<Failure>(result_->failure).kind())];
  }
  if (plan_.memory) result_->memory = place_.slots[plan_.memory->last_slot].peek();
  // If the end cannot be written as it is, the run has failed, and that is tried instead.
  for (int tries = journal_ != nullptr ? 2 : 0; tries > 0; --tries) {
    try {
      return journal_->end(*result_);
    } catch (...) {
      fail_as_a_whole();
    }
  }
}

Task* Run::resume(TaskRunner& worker) noexcept {
  if (phase_ == Phase::starting) {
    phase_ = Phase::running;
    if (Task* inner = top_.start(worker, *this, 0)) return inner;
  }
  if (std::exchange(phase_, Phase::concluded) == Phase::running) {
    conclude();
    if (journal_ != nullptr && journal_->has_written()) return after_commit(*this, *this);
  }
  try {
    if (journal_ != nullptr) journal_->settle();
  } catch (...) {
    fail_as_a_whole();
  }
  if (trace_) {
    const char* error = result_->failure.is_null() ? "" : read<Failure>(result_->failure).what();
    trace_->finish(worker.buffer(), to_string(result_->status), error, core_.labels());
  }
  if (inbox_) inbox_->close();  // last: the caller may now destroy this Run
  return nullptr;
}

// Now, since a later keyed write would hide the slots' statuses.
void Run::note_outputs_without_value() noexcept {
  try {
    for (const PlanOutput& output : plan_.outputs) {
      result_->has_no_value.push_back(levels_[output.operand.level][output.operand.slot].status() != SlotStatus::set);
    }
  } catch (const std::bad_alloc&) {
    result_->has_no_outputs = true;
  }
}

}  // namespace cellflow::detail
