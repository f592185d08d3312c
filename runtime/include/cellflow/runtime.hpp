#pragma once

#include <cellflow/history.hpp>
#include <cellflow/inputs.hpp>
#include <cellflow/options.hpp>
#include <cellflow/plan.hpp>
#include <cellflow/result.hpp>
#include <cellflow/run_handle.hpp>
#include <cellflow/session.hpp>
#include <cellflow/stats.hpp>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace cellflow {

namespace detail {
class Engine;
struct RuntimeAccess;
}  // namespace detail

// Thrown when the limit on runs in flight is reached and the queue is full. Nothing was run; try again later.
class Overloaded : public Error {
 public:
  using Error::Error;
};

// Thrown when the Runtime is shutting down or has shut down. Nothing was run.
class ShuttingDown : public Error {
 public:
  using Error::Error;
};

// Thrown when a plan uses a resource that the Runtime does not have, or a resource that is held by the node that runs
// the plan. Nothing was run.
class ResourceError : public Error {
 public:
  using Error::Error;
};

// What Runtime::recover() has found.
struct RecoveryReport {
  struct MissingPlan {
    std::string workflow;
    std::string version;

    bool operator==(const MissingPlan&) const = default;
  };

  std::vector<RunHandle> runs{};  // those that it has resumed

  // The plans that interrupted or sleeping runs need, and that were not given. Those runs stay as they are.
  std::vector<MissingPlan> missing_plans{};
};

// Runs plans, and owns the threads, the trace writer and the checkpoints that they share.
//
// Threads: any number may call anything at once, also from inside nodes. Runs may be in flight when the Runtime is
//          destroyed, but no new call may begin then.
class Runtime {
 public:
  // Throws TraceError if the database cannot be opened, has another writer, is not cellflow's, or has a newer format.
  // Throws Error if the limits make no sense.
  explicit Runtime(const RuntimeOptions& options = {});
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;

  // Calls shutdown() with no grace period. The destructor cannot report a failure, so call shutdown() first, or set
  // TraceOptions::on_error.
  ~Runtime();

  // Runs the plan to its end. The calling thread also executes nodes. A node's failure is reported in the Result.
  //
  // Before any node runs, run() may throw InputError for bad inputs, CheckpointError if a durable run or a session
  // cannot start, MemoryError if the memory breaks a rule, TraceError if the database has failed, and Overloaded,
  // ShuttingDown or ResourceError.
  Result run(const Plan& plan, const Inputs& inputs = {}, const RunOptions& options = {});

  // Returns at once, and leaves the plan to the Runtime's threads. submit() itself throws InputError, Overloaded,
  // ShuttingDown and ResourceError. The other exceptions of run() come from RunHandle::get().
  RunHandle submit(const Plan& plan, Inputs inputs = {}, RunOptions options = {});

  // Refuses new runs, lets the accepted runs continue for up to `grace`, and then cancels those that are left. Returns
  // once every node, callback and commit is done. Throws TraceError if the writer has failed. A node or a callback must
  // not call it.
  void shutdown(Duration grace = {});

  // Returns the current counters. It takes no lock, and delays no run.
  RuntimeStats stats() const noexcept;

  // Returns once every span of every finished run is committed. Throws TraceError if the writer has failed.
  void flush();

  // Returns the number of threads that the Runtime actually uses.
  std::size_t threads() const noexcept;

  // Continues a durable run from its saved inputs, and runs only the nodes that had not finished. Throws what run()
  // throws. It also throws CheckpointError if there is no such run, the plan has changed, or the run's session has
  // advanced since.
  Result resume(const Plan& plan, const std::string& request_id, const ResumeOptions& options = {});
  RunHandle submit_resume(const Plan& plan, const std::string& request_id, ResumeOptions options = {});

  // Resumes every run of these plans that a crash or a shutdown has interrupted, and returns at once. From then on, the
  // Runtime also fires the timers of their sleeping runs. There may be several versions of one plan.
  RecoveryReport recover(const std::vector<Plan>& plans);

  // Ends a durable run that is queued, running, paused or interrupted, frees its session, and returns once that is
  // committed. Returns false if the run had ended already. Throws CheckpointError if there is no such run.
  bool cancel(const std::string& request_id);

  std::optional<SavedRun> saved_run(const std::string& request_id) const;
  std::vector<SavedRun> saved_runs() const;  // sorted by request id
  std::vector<SavedRun> saved_runs(const SavedRunFilter& filter) const;

  // checkpoints(), memory_at(), fork() and discard() throw CheckpointError if there is no such run or checkpoint.
  // Sequence 0 is the run's start.
  std::vector<Checkpoint> checkpoints(const std::string& request_id) const;
  Memory memory_at(const std::string& request_id, std::uint64_t sequence, const MemoryManager& manager) const;

  // Copies a run up to a checkpoint, as a new paused run for resume(). Returns its request id.
  std::string fork(const std::string& request_id, std::uint64_t sequence, const ForkOptions& options = {});

  // Deletes a durable run's checkpoints, and frees the session that it holds.
  void discard(const std::string& request_id);

  // Returns a handle to a session, which need not exist yet.
  Session session(std::string id, const MemoryManager& manager);

  // Deletes the traces, finished runs and session versions from before `time`. It keeps every run that can still be
  // resumed, and the version that each session had at that time.
  void prune(Time time);

 private:
  friend struct detail::RuntimeAccess;

  std::unique_ptr<detail::Engine> engine_;
};

}  // namespace cellflow
