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

// The cap on runs in flight is reached, and its queue is full. Nothing was run; try again later.
class Overloaded : public Error {
 public:
  using Error::Error;
};

// The Runtime is shutting down, or has. Nothing was run.
class ShuttingDown : public Error {
 public:
  using Error::Error;
};

// A plan uses a resource that its Runtime lacks, or that the node which runs it holds. Nothing was run.
class ResourceError : public Error {
 public:
  using Error::Error;
};

// Runs plans, and owns the threads, the trace writer and the checkpoints that they share.
//
// Threads: any number may call anything at once, nodes included. Runs may be in flight when it is destroyed, but no
//          new call may begin then.
class Runtime {
 public:
  // Throws TraceError if the database cannot be opened, has another writer, or is foreign or newer; and Error for
  // limits that make no sense.
  explicit Runtime(const RuntimeOptions& options = {});
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;

  // As shutdown() with no grace. It cannot report a failure: call that first, or set on_error.
  ~Runtime();

  // Runs the plan to its end, working on the calling thread too. A node's failure is in the Result. Before any node
  // runs, it throws InputError for bad inputs, CheckpointError if a durable run or a session cannot start, MemoryError
  // if the memory breaks a rule, TraceError if the database has failed, and the three errors above.
  Result run(const Plan& plan, const Inputs& inputs = {}, const RunOptions& options = {});

  // Returns at once, and the Runtime's threads run the plan. It throws InputError and the three errors above itself;
  // the other refusals of run() come from RunHandle::get().
  RunHandle submit(const Plan& plan, Inputs inputs = {}, RunOptions options = {});

  // Refuses new runs, lets those that it has accepted go on for up to `grace`, and cancels the rest. Returns once
  // every node, callback and commit is done. Throws TraceError if the writer has failed. Not for a node or a callback.
  void shutdown(Duration grace = {});

  // It takes no lock, and holds no run up.
  RuntimeStats stats() const noexcept;

  // Returns once every span of every finished run is committed. Throws TraceError if the writer has failed.
  void flush();

  // The number of threads in force.
  std::size_t threads() const noexcept;

  // Goes on with a durable run, from its saved inputs, and runs only the nodes that had not finished. Throws as run()
  // does; CheckpointError also means that there is no such run, the plan has changed, or its session has moved on.
  Result resume(const Plan& plan, const std::string& request_id, const ResumeOptions& options = {});
  RunHandle submit_resume(const Plan& plan, const std::string& request_id, ResumeOptions options = {});

  std::optional<SavedRun> saved_run(const std::string& request_id) const;
  std::vector<SavedRun> saved_runs() const;  // by request id

  // These four throw CheckpointError if there is no such run or checkpoint. Sequence 0 is the run's start.
  std::vector<Checkpoint> checkpoints(const std::string& request_id) const;
  Memory memory_at(const std::string& request_id, std::uint64_t sequence, const MemoryManager& manager) const;

  // Copies a run up to a checkpoint, as a new paused run for resume(). Returns its request id.
  std::string fork(const std::string& request_id, std::uint64_t sequence, const ForkOptions& options = {});

  // Deletes a durable run's checkpoints, and frees the session that it holds.
  void discard(const std::string& request_id);

  // The session need not exist yet.
  Session session(std::string id, const MemoryManager& manager);

  // Deletes the traces, finished runs and session versions from before `time`. It keeps every run that can still be
  // resumed, and the version that each session had at that time.
  void prune(Time time);

 private:
  friend struct detail::RuntimeAccess;

  std::unique_ptr<detail::Engine> engine_;
};

}  // namespace cellflow
