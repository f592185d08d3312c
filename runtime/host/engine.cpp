#include "runtime/host/engine.hpp"

#include "runtime/host/after_fork.hpp"

namespace cellflow::detail {
namespace {

std::shared_ptr<TraceWriter> writer_for(const RuntimeOptions& options) {
  if (options.trace.path.empty()) return nullptr;
  return std::make_shared<TraceWriter>(options.trace, options.checkpoints.survive_power_loss);
}

}  // namespace

Engine::Engine(const RuntimeOptions& options)
    : trace_level(checked_level(options.trace)),
      max_value_bytes(options.trace.max_value_bytes),
      capacity(options),
      writer(writer_for(options)),
      durable(writer.get(), options, [this] { resumer.look_again(Time()); }),
      executor(thread_owner, options.threads, writer ? &writer->buffers() : nullptr),
      blocking_pool(thread_owner, options.limits.blocking_threads),
      resumer(*this, options) {
  made_.set();
  if (options.checkpoints.survive_power_loss && !writer)
    throw TraceError("survive_power_loss needs a database: set the trace's path");
  if (options.retention.max_age.is_negative()) throw TraceError("the retention's max_age is negative");
  if (options.retention.max_age.nanoseconds().count() != 0 || options.retention.max_bytes != 0)
    retention.emplace(durable, options.retention);
}

void Engine::shut_down(std::chrono::nanoseconds grace) {
  if (ThreadScope::works_for(thread_owner))
    throw Error("a Runtime cannot be shut down or destroyed by its own node or callback, which it would wait for");
  if (is_inherited() && has_lost_threads(*this)) refuse_after_fork("shut the Runtime down");
  resumer.stop();
  registry.drain(grace);
  const std::lock_guard lock(shutdown_mutex_);
  executor.stop();
  request_queues.close();
  blocking_pool.stop();
  // The writer's destructor would commit too, but a Result that is reading its spans can keep the writer alive.
  if (writer) writer->wait_for_commit();
}

void Engine::flush() {
  if (writer) writer->flush();
  if (retention) retention->throw_if_failed();
}

RuntimeStats Engine::stats() const noexcept {
  RuntimeStats stats;
  registry.add_to(stats);
  if (capacity.cap()) stats.queued = capacity.cap()->waiting();
  if (!writer) return stats;
  stats.trace_backlog = writer->backlog();
  stats.dropped_spans = writer->all_dropped_spans();
  stats.dropped_runs = writer->all_dropped_runs();
  return stats;
}

}  // namespace cellflow::detail
