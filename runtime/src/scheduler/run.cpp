#include "scheduler/run.hpp"

#include "named.hpp"

namespace cellflow::detail {
namespace {

std::unique_ptr<ResultData> make_result(const std::shared_ptr<const PlanData>& plan, const RunOptions& options) {
  const auto kind = options.keep_frames ? StateCore::Kind::run_keeping_frames : StateCore::Kind::run_recycling_frames;
  auto core = std::make_unique<StateCore>(std::shared_ptr<const SchemaData>(plan, &plan->schema), kind,
                                          options.request_id, options.session_id, options.user_id);
  return std::make_unique<ResultData>(*plan, StateCore::into_state(std::move(core)));
}

}  // namespace

Run::Run(Engine& engine, const std::shared_ptr<const PlanData>& plan, const Inputs& inputs, const RunOptions& options)
    : engine_(engine),
      shared_plan_(plan),
      plan_(*plan),
      options_(options),
      result_(make_result(plan, options)),
      core_(StateCore::of(result_->state)),
      flags_(engine.level() == TraceLevel::off ? 0 : spans_flag),
      levels_{plan_.constants.slots().data(), core_.main_frame().slots().data()},
      place_{.slots = levels_[main_level], .levels = levels_.data(), .retained = true},
      top_(*this, plan_.blocks[0], place_) {
  bind(inputs);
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

void Run::start_trace(const Worker& worker) {
  if (!records_spans() && !engine_.writer()) return;
  trace_ = std::make_unique<RunTrace>(engine_.level(), engine_.writer(), worker.buffer(), plan_.shape, core_.labels());
  core_.set_log(trace_->take_log());
  result_->run_id = trace_->id();
}

void Run::share(Worker::Unfinished unfinished) {
  fegetmode(&float_mode_);
  const auto inside = [this, &unfinished](TaskGroup& group) {
    Worker(*this, Worker::Seat::arena, &group).take_over(unfinished);
  };
  if (engine_.arena().try_work_through(Worker::seated_in(engine_), inside)) return;
  inbox_ = std::make_shared<Inbox>(*this, engine_.arena());
  Worker(*this, Worker::Seat::sharing).take_over(unfinished);
}

std::unique_ptr<ResultData> Run::execute() {
  Worker::Unfinished unfinished;
  {
    Worker worker(*this, Worker::Seat::outside);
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

Task* Run::resume(Worker& worker) noexcept {
  const char* error = "";
  if (top_.failed()) {
    result_->failure = top_.first_failure();
    const auto& failure = read<Failure>(result_->failure);
    result_->status = failure.cancelled() ? RunStatus::cancelled : RunStatus::failed;
    error = failure.what();
  }
  if (trace_) trace_->finish(worker.buffer(), to_string(result_->status), error, core_.labels());
  if (inbox_) inbox_->close();  // last: the caller may now destroy this Run
  return nullptr;
}

// Now, since a later keyed write would hide the slots' statuses.
void Run::note_outputs_without_value() {
  for (const PlanOutput& output : plan_.outputs) {
    result_->has_no_value.push_back(levels_[output.operand.level][output.operand.slot].status() != SlotStatus::set);
  }
}

Value Run::current_failure(std::uint32_t node, Path path) const noexcept {
  try {
    // The token, not the flag: a node can see the request before this run's callback has run.
    const bool cancelled = options_.stop_token.stop_requested();
    return Value::of(Failure(plan_.shape->nodes[node].path, to_context(path), current_exception_message(),
                             std::current_exception(), cancelled));
  } catch (const std::bad_alloc&) {
    return plan_.out_of_memory;
  }
}

Value Run::cancellation(std::uint32_t node, Path path) const noexcept {
  try {
    return Value::of(Failure(plan_.shape->nodes[node].path, to_context(path), "cancelled", nullptr, true));
  } catch (const std::bad_alloc&) {
    return plan_.out_of_memory;
  }
}

}  // namespace cellflow::detail
