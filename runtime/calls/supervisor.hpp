#pragma once

#include <atomic>
#include <cellflow/value.hpp>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

#include "runtime/calls/call_events.hpp"
#include "runtime/calls/exec.hpp"
#include "runtime/calls/http_request.hpp"
#include "runtime/calls/secrets.hpp"

namespace cellflow::detail {

class PendingCall;
struct WorkerProgram;

// Runs the programs and the HTTP requests of one workflow. One thread watches all of them; it starts with the first.
//
// Threads:  any number.
// Progress: a mutex.
class Supervisor {
 public:
  Supervisor(CallEvents events, std::shared_ptr<const Secrets> secrets) noexcept
      : events_(std::move(events)), secrets_(std::move(secrets)) {}
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;

  // It ends the programs as wait_for_programs() does. If it runs on the supervisor's own thread, it does not wait.
  ~Supervisor();

  // Each of these returns at once, and ends the call later.
  void execute(ExecRequest request, std::shared_ptr<PendingCall> call);
  void ask(const std::shared_ptr<const WorkerProgram>& program, const Value& request,
           std::shared_ptr<PendingCall> call);
  void fetch(HttpRequest request, std::shared_ptr<PendingCall> call);

  // Ends each worker as soon as it is idle, and returns when no program or request is left. Every fault has been
  // reported by then.
  void wait_for_programs();

 private:
  class Watcher;

  // Returns null if no program has been started in this process, unless `starts_one` is true.
  std::shared_ptr<Watcher> watcher(bool starts_one);

  const CallEvents events_;
  const std::shared_ptr<const Secrets> secrets_;
  std::atomic<std::uint64_t> last_id_{0};  // of the requests to workers
  std::mutex mutex_;
  std::shared_ptr<Watcher> watcher_;  // guarded by mutex_
};

}  // namespace cellflow::detail
