#pragma once

#include <cellflow/history.hpp>
#include <cellflow/inputs.hpp>
#include <cellflow/options.hpp>
#include <cellflow/plan.hpp>
#include <cellflow/result.hpp>
#include <cellflow/session.hpp>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace cellflow {

namespace detail {
class Engine;
}

// Runs plans, and owns the threads, the trace writer and the checkpoints that they share.
//
// Threads: any number may call anything at once, nodes included. Destroy it after they have returned.
class Runtime {
 public:
  // Throws TraceError if the database cannot be opened, has another writer, or is foreign or newer.
  explicit Runtime(const RuntimeOptions& options = {});
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;

  // Returns after the trace's last commit. It cannot report a failure: call flush() first, or set on_error.
  ~Runtime();

  // Runs the plan to its end, working on the calling thread too. A node's failure is in the Result. Before any node
  // runs, it throws InputError for bad inputs, CheckpointError if a durable run or a session cannot start, MemoryError
  // if the memory breaks a rule, and TraceError if the database has failed.
  Result run(const Plan& plan, const Inputs& inputs = {}, const RunOptions& options = {});

  // Returns once every span of every finished run is committed. Throws TraceError if the writer has failed.
  void flush();

  // The number of threads in force.
  std::size_t threads() const noexcept;

  // Goes on with a durable run, from its saved inputs, and runs only the nodes that had not finished. Throws as run()
  // does; CheckpointError also means that there is no such run, the plan has changed, or its session has moved on.
  Result resume(const Plan& plan, const std::string& request_id, const ResumeOptions& options = {});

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
  std::unique_ptr<detail::Engine> engine_;
};

}  // namespace cellflow
