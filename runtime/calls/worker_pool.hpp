#pragma once

#include <cellflow/value.hpp>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <vector>

namespace cellflow::detail {

// The long-lived processes of one `worker` node. A new worker starts whenever a request finds none idle, so the node's
// concurrency limits their number. A worker that dies, gives a malformed answer or is stopped is never used again.
//
// Threads: any number.
class WorkerPool {
 public:
  explicit WorkerPool(std::vector<std::string> command);
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;

  // Closes each worker's standard input, and kills the workers that have not ended two seconds later.
  ~WorkerPool();

  // Sends the request to a worker as one line of JSON, and blocks until the worker answers. Throws Error.
  Value ask(const Value& request, const std::stop_token& stop);

 private:
  class WorkerProcess;

  // Returns an idle worker that is still usable, or starts a new one.
  std::unique_ptr<WorkerProcess> take();

  const std::vector<std::string> command_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<WorkerProcess>> idle_;  // guarded by mutex_
};

}  // namespace cellflow::detail
