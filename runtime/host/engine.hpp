#pragma once

#include <cellflow/options.hpp>
#include <cellflow/stats.hpp>
#include <chrono>
#include <memory>
#include <mutex>
#include <optional>

#include "runtime/durable/durable_store.hpp"
#include "runtime/durable/retention_thread.hpp"
#include "runtime/executor/executor.hpp"
#include "runtime/host/capacity.hpp"
#include "runtime/host/resumer.hpp"
#include "runtime/host/run_registry.hpp"
#include "runtime/requests/request_queue.hpp"
#include "runtime/threads/blocking_pool.hpp"
#include "runtime/threads/process_mark.hpp"
#include "runtime/threads/thread_scope.hpp"
#include "runtime/threads/timers.hpp"
#include "trace/writer/trace_writer.hpp"

namespace cellflow::detail {

// The inside of a Runtime. It owns the services that the runs share, and starts and stops them in order. Only this
// folder sees it. The layers below are handed just the service that they need.
//
// Threads: any number.
class Engine {
 public:
  explicit Engine(const RuntimeOptions& options);

  // Refuses new runs, and then waits in turn for the runs, their callbacks, their abandoned attempts and the last
  // commit. It can be called again.
  void shut_down(std::chrono::nanoseconds grace);

  // Whether fork() has copied the Engine from a parent process. See after_fork.hpp.
  bool is_inherited() const noexcept { return made_.is_inherited(); }

  void flush();
  RuntimeStats stats() const noexcept;

  const ThreadOwner thread_owner{};
  TraceLevel trace_level;  // can be changed until the first run
  const std::size_t max_value_bytes;
  const Capacity capacity;
  const std::shared_ptr<TraceWriter> writer;  // null without a database
  Durability durable;
  std::optional<RetentionThread> retention;
  Timers timers;
  Executor executor;
  RunRegistry registry;  // holds claims in the executor
  BlockingPool blocking_pool;
  RequestQueues request_queues{timers, blocking_pool};
  Resumer resumer;

 private:
  ProcessMark made_;
  std::mutex shutdown_mutex_;
};

}  // namespace cellflow::detail
