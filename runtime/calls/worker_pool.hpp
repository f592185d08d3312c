#pragma once

#include <cellflow/value.hpp>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <vector>

namespace cellflow::detail {

// The long-lived processes of one `worker` node. One starts whenever a request finds none idle, so the node's
// concurrency bounds them. A process that dies, answers with garbage or is stopped is never asked again.
//
// Threads: any number.
class WorkerPool {
 public:
  explicit WorkerPool(std::vector<std::string> command);
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;

  // Closes their input, and kills those that have not ended two seconds later.
  ~WorkerPool();

  // It blocks. Throws Error.
  Value ask(const Value& request, const std::stop_token& stop);

 private:
  class Child;

  std::unique_ptr<Child> take();

  const std::vector<std::string> command_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Child>> idle_;
};

}  // namespace cellflow::detail
