#pragma once

#include <cellflow/runtime.hpp>
#include <map>
#include <memory>
#include <mutex>

#include "runtime/durable/durable_store.hpp"
#include "runtime/durable/pruning.hpp"
#include "runtime/executor/arena.hpp"
#include "runtime/executor/dispatcher.hpp"
#include "runtime/executor/thread_cache.hpp"
#include "runtime/host/run_registry.hpp"
#include "runtime/threads/blocking_pool.hpp"
#include "runtime/threads/timers.hpp"
#include "trace/writer/trace_writer.hpp"

namespace cellflow::detail {

// What the runs of one Runtime share.
class Engine {
 public:
  using Resources = std::map<std::string, std::shared_ptr<AsyncSemaphore>>;

  explicit Engine(const RuntimeOptions& options);

  // In order: intake, runs, callbacks, abandoned attempts, and the last commit. It can be called again.
  void shut_down(std::chrono::nanoseconds grace);

  void flush();
  RuntimeStats stats() const noexcept;

  // Before any run, and without a database: spans are kept in memory, with all that this level would store.
  void keep_spans_at(TraceLevel level) noexcept { level_ = level; }

  TraceLevel level() const noexcept { return level_; }
  const std::shared_ptr<TraceWriter>& writer() const noexcept { return writer_; }
  std::size_t max_value_bytes() const noexcept { return max_value_bytes_; }
  const Limits& limits() const noexcept { return limits_; }
  const std::shared_ptr<AsyncSemaphore>& cap() const noexcept { return cap_; }  // null if there is none
  const Resources& resources() const noexcept { return resources_; }
  ClaimList<ThreadCache>& lanes() noexcept { return lanes_; }
  DurableStore& vault() noexcept { return vault_; }
  Arena& arena() noexcept { return arena_; }
  RunRegistry& intake() noexcept { return intake_; }
  Timers& timers() noexcept { return timers_; }
  Dispatcher& dispatcher() noexcept { return dispatcher_; }
  BlockingPool& pool() noexcept { return pool_; }
  Atomic<std::uint64_t>& unreserved_span_ids() noexcept { return unreserved_span_ids_; }

 private:
  TraceLevel level_;
  Limits limits_;
  std::shared_ptr<AsyncSemaphore> cap_;
  Resources resources_;
  std::shared_ptr<TraceWriter> writer_;
  std::size_t max_value_bytes_;
  DurableStore vault_;
  std::optional<RetentionThread> janitor_;
  ClaimList<ThreadCache> lanes_;
  Arena arena_;
  RunRegistry intake_;
  Timers timers_;
  Dispatcher dispatcher_;
  BlockingPool pool_;
  std::mutex shutdown_mutex_;
  alignas(cache_line) Atomic<std::uint64_t> unreserved_span_ids_{1};
};

}  // namespace cellflow::detail
