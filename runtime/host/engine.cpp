#include "runtime/host/engine.hpp"

#include "state/encoding/text.hpp"

namespace cellflow::detail {
namespace {

const Limits& checked(const Limits& limits) {
  if (limits.blocking_threads == 0) throw Error("the limit blocking_threads must be at least 1");
  if (limits.max_in_flight == 0 && limits.max_queued != 0)
    throw Error("the limit max_queued needs max_in_flight, without which no run is queued");
  return limits;
}

Engine::Resources make_resources(const std::map<std::string, std::size_t>& sizes) {
  Engine::Resources resources;
  for (const auto& [name, size] : sizes) {
    if (size == 0) throw Error("the resource " + in_quotes(name) + " needs a size of at least 1");
    resources.emplace(name, std::make_shared<AsyncSemaphore>(size));
  }
  return resources;
}

}  // namespace

Engine::Engine(const RuntimeOptions& options)
    : level_(checked_level(options.trace)),
      limits_(checked(options.limits)),
      cap_(limits_.max_in_flight == 0 ? nullptr : std::make_shared<AsyncSemaphore>(limits_.max_in_flight)),
      resources_(make_resources(options.resources)),
      writer_(options.trace.path.empty()
                  ? nullptr
                  : std::make_shared<TraceWriter>(options.trace, options.checkpoints.survive_power_loss)),
      max_value_bytes_(options.trace.max_value_bytes),
      vault_(writer_ ? &writer_->checkpoints() : nullptr, options.checkpoints),
      arena_(options.threads),
      dispatcher_(*this, arena_),
      pool_(*this, limits_.blocking_threads) {
  if (options.checkpoints.survive_power_loss && !writer_)
    throw TraceError("survive_power_loss needs a database: set the trace's path");
  if (options.retention.max_age.is_negative()) throw TraceError("the retention's max_age is negative");
  if (options.retention.max_age.nanoseconds().count() != 0 || options.retention.max_bytes != 0)
    janitor_.emplace(vault_, options.retention);
}

void Engine::shut_down(std::chrono::nanoseconds grace) {
  if (ThreadScope::serves(*this))
    throw Error("a Runtime cannot be shut down or destroyed by its own node or callback, which it would wait for");
  intake_.drain(grace);
  const std::lock_guard lock(shutdown_mutex_);
  dispatcher_.stop();
  pool_.stop();
  // A Result that is reading its spans can hold the writer a little longer, so its destructor is not enough.
  if (writer_) writer_->wait_for_commit();
}

void Engine::flush() {
  if (writer_) writer_->flush();
  if (janitor_) janitor_->throw_if_failed();
}

RuntimeStats Engine::stats() const noexcept {
  RuntimeStats stats;
  intake_.add_to(stats);
  if (cap_) stats.queued = cap_->waiting();
  if (!writer_) return stats;
  stats.trace_backlog = writer_->backlog();
  stats.dropped_spans = writer_->all_dropped_spans();
  stats.dropped_runs = writer_->all_dropped_runs();
  return stats;
}

}  // namespace cellflow::detail
