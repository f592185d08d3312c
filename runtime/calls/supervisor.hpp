#pragma once

#include <cellflow/value.hpp>
#include <memory>
#include <mutex>
#include <utility>

#include "runtime/calls/call_events.hpp"
#include "runtime/calls/exec.hpp"

namespace cellflow::detail {

class PendingCall;
struct WorkerProgram;

// Runs the programs of one workflow's exec and worker nodes. One thread watches all of them; it starts with the first.
//
// Threads:  any number.
// Progress: a mutex.
class Supervisor {
 public:
  explicit Supervisor(CallEvents events) noexcept : events_(std::move(events)) {}
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;

  // It ends the programs as wait_for_programs() does. If it runs on the supervisor's own thread, it does not wait.
  ~Supervisor();

  // Each of these returns at once, and ends the call later.
  void execute(ExecRequest request, std::shared_ptr<PendingCall> call);
  void ask(const std::shared_ptr<const WorkerProgram>& program, const Value& request,
           std::shared_ptr<PendingCall> call);

  // Ends each worker as soon as it is idle, and returns when no program is left. Every fault has been reported by then.
  void wait_for_programs();

 private:
  class Watcher;

  // Returns null if no program has been started in this process, unless `starts_one` is true.
  std::shared_ptr<Watcher> watcher(bool starts_one);

  const CallEvents events_;
  std::mutex mutex_;
  std::shared_ptr<Watcher> watcher_;  // guarded by mutex_
};

}  // namespace cellflow::detail
