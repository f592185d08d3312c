#include "scheduler/run.hpp"

#include "durable/journal.hpp"
#include "named.hpp"
#include "scheduler/commit_wait.hpp"

namespace cellflow::detail {
namespace {

std::unique_ptr<ResultData> make_result(const std::shared_ptr<const PlanData>& plan, const RunOptions& options) {
  const auto kind = options.keep_frames ? StateCore::Kind::run_keeping_frames : StateCore::Kind::run_recycling_frames;
  auto core = std::make_unique<StateCore>(std::shared_ptr<const SchemaData>(plan, &plan->schema), kind,
                                          options.request_id, options.session_id, options.user_id);
  return std::make_unique<ResultData>(*plan, StateCore::into_state(std::move(core)));
}

}  // namespace

Run::Run(Engine& engine, const std::shared_ptr<const PlanData>& plan, const Inputs& inputs, const RunOptions& options,
         Journal* journal)
    : engine_(engine),
      shared_plan_(plan),
      plan_(*plan),
      options_(options),
      journal_(journal),
      recorder_(journal != nullptr ? journal->recorder() : nullptr),
      outer_(Worker::current_run()),
      result_(make_result(plan, options)),
      core_(StateCore::of(result_->state)),
      flags_((engine.level() == TraceLevel::off ? 0 : spans_flag) | (recorder_ == nullptr ? 0 : durable_flag)),
      levels_{plan_.constants.slots().data(), core_.main_frame().slots().data()},
      place_{.slots = levels_[main_level], .levels = levels_.data(), .retained = true},
      top_(*this, plan_.blocks[0], place_) {
  bind(inputs);
  bind_memory();
  result_->state.add_tags(options.tags);
  if (options.stop_token.stop_possible()) on_stop_.emplace(options.stop_token, Stop{this});
}

void Run::bind(const Inputs& inputs) {
  const std::string& workflow = plan_.schema.name;
  const auto refuse = [&](const std::string& input, const std::string& problem) {
    throw InputError(workflow + ": input " + in_quotes(input) + problem);
  };
  for (const Input& given : inputs) {
    const PlanInput& input = find_named<InputError>(plan_.inputs, given.name, workflow, "input");
    Slot& slot = place_.slots[input.slot];
    if (slot.status() != SlotStatus::absent) refuse(input.name, " is given twice");
    try {
      slot.publish(input.conform(given.value));
    } catch (const std::bad_alloc&) {
      throw;
    } catch (...) {  // a Codec can throw anything
      refuse(input.name, ": " + current_exception_message());
    }
  }
  for (const PlanInput& input : plan_.inputs) {
    Slot& slot = place_.slots[input.slot];
    if (slot.status() != SlotStatus::absent) continue;
    if (input.default_value) {
      slot.publish(*input.default_value);
    } else {
      refuse(input.name, " is missing");
    }
  }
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
  inbox_ = std::make_shared<Inbox>(*this, engine_.arena());
}

Task* Run::after_checkpoint(Task& next) noexcept {
  return engine_.vault().waits_for_commits() ? after_commit(*this, next) : &next;
}

void Run::start_trace(const Worker& worker) {
  if (!records_spans() && !engine_.writer()) return;
  trace_ = std::make_unique<RunTrace>(engine_.level(), engine_.writer(), worker.buffer(), plan_.shape, core_.labels());
  core_.set_log(trace_->take_log());
  result_->run_id = trace_->id();
}

void Run::share(Worker::Unfinished unfinished) {
  if (!inbox_) fegetmode(&float_mode_);
  const auto inside = [this, &unfinished](TaskGroup& group) {
    Worker(*this, Worker::Seat::arena, &group).take_over(unfinished);
  };
  // Inside the arena a caller sees only its own group's tasks, and not those that come back from a wait.
  const bool waits = recorder_ != nullptr && engine_.vault().waits_for_commits();
  if (!waits && engine_.arena().try_work_through(Worker::seated_in(engine_), inside)) return;
  if (!inbox_) open_inbox();
  Worker(*this, Worker::Seat::sharing).take_over(unfinished);
}

std::unique_ptr<ResultData> Run::execute() {
  Worker::Unfinished unfinished;
  {
    Worker worker(*this, Worker::Seat::outside);
    if (journal_ != nullptr) {
      open_inbox();
      journal_->begin(place_, core_.labels());
    }
    start_trace(worker);
    Task* first = top_.start(worker, *this, 0);
    unfinished = worker.drive(first != nullptr ? first : this);
  }
  if (unfinished.held != nullptr) share(unfinished);
  if (inbox_) {
    while (Task* task = inbox_->wait_for_task()) Worker(*this, Worker::Seat::sharing).drive(task);
  }
  if (top_.failed()) note_outputs_without_value();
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

Task* Run::resume(Worker& worker) noexcept {
  if (!std::exchange(concluded_, true)) {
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
void Run::note_outputs_without_value() {
  for (const PlanOutput& output : plan_.outputs) {
    result_->has_no_value.push_back(levels_[output.operand.level][output.operand.slot].status() != SlotStatus::set);
  }
}

// A null message means that of the exception that is being handled.
Value Run::make_failure(std::uint32_t node, Path path, const char* message, Failure::Kind kind) const noexcept {
  try {
    return Value::of(Failure(plan_.shape->nodes[node].path, to_context(path),
                             message != nullptr ? message : current_exception_message(),
                             message != nullptr ? nullptr : std::current_exception(), kind));
  } catch (const std::bad_alloc&) {
    return plan_.out_of_memory;
  }
}

// The token, not the flag: a node can see the request before this run's callback has run.
Value Run::current_failure(std::uint32_t node, Path path) const noexcept {
  return make_failure(node, path, nullptr,
                      options_.stop_token.stop_requested() ? Failure::Kind::cancelled : Failure::Kind::fault);
}

Value Run::cancellation(std::uint32_t node, Path path) const noexcept {
  return make_failure(node, path, "cancelled", Failure::Kind::cancelled);
}

Value Run::pausing(std::uint32_t node, Path path) const noexcept {
  return make_failure(node, path, "paused, waiting for an answer", Failure::Kind::paused);
}

}  // namespace cellflow::detail
