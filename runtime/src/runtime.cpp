#include <cellflow/runtime.hpp>

#include "durable/journal.hpp"
#include "scheduler/engine.hpp"
#include "scheduler/run.hpp"

namespace cellflow {

Runtime::Runtime(const RuntimeOptions& options) : engine_(std::make_unique<detail::Engine>(options)) {}

// A Result that is reading its spans can hold the writer a little longer, so the commit is waited for here.
Runtime::~Runtime() {
  if (engine_->writer()) engine_->writer()->wait_for_commit();
}

Result Runtime::run(const Plan& plan, const Inputs& inputs, const RunOptions& options) {
  if (!detail::Journal::is_needed(*plan.data_, options))
    return Result(detail::Run(*engine_, plan.data_, inputs, options, nullptr).execute());
  detail::Journal journal(engine_->vault(), *plan.data_, options, nullptr);
  return Result(detail::Run(*engine_, plan.data_, inputs, journal.options(), &journal).execute());
}

Result Runtime::resume(const Plan& plan, const std::string& request_id, const ResumeOptions& options) {
  if (request_id.empty()) throw CheckpointError("resume() needs the request id of a durable run");
  RunOptions as_run{
      .request_id = request_id, .keep_frames = options.keep_frames, .stop_token = options.stop_token, .durable = true};
  detail::Journal journal(engine_->vault(), *plan.data_, std::move(as_run), &options.answers);
  return Result(detail::Run(*engine_, plan.data_, journal.saved_inputs(), journal.options(), &journal).execute());
}

void Runtime::flush() { engine_->flush(); }

std::size_t Runtime::threads() const noexcept { return engine_->arena().threads(); }

}  // namespace cellflow
