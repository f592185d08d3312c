#include <cellflow/runtime.hpp>

#include "scheduler/engine.hpp"
#include "scheduler/run.hpp"

namespace cellflow {

Runtime::Runtime(const RuntimeOptions& options) : engine_(std::make_unique<detail::Engine>(options)) {}

// A Result that is reading its spans can hold the writer a little longer, so the commit is waited for here.
Runtime::~Runtime() {
  if (engine_->writer()) engine_->writer()->wait_for_commit();
}

Result Runtime::run(const Plan& plan, const Inputs& inputs, const RunOptions& options) {
  return Result(detail::Run(*engine_, plan.data_, inputs, options).execute());
}

void Runtime::flush() {
  if (engine_->writer()) engine_->writer()->flush();
}

std::size_t Runtime::threads() const noexcept { return engine_->arena().threads(); }

}  // namespace cellflow
