#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "runtime/mpi/messages.hpp"
#include "trace/writer/run_trace.hpp"

namespace cellflow::detail {

// Records a whole MPI job as one run in the database, with the spans of every rank.
//
// Threads: one.
class JobTrace {
 public:
  JobTrace(std::shared_ptr<TraceWriter> writer, const BatchPlan& plan, const RunOptions& options, std::size_t threads);

  std::int64_t now() const noexcept { return trace_.now(); }

  void add(int rank, const WorkResults& reply);

  // Ends the run, and returns once it is committed. Throws TraceError if the writer has failed.
  void finish(RunStatus status, const std::string& error);

 private:
  const std::shared_ptr<TraceWriter> writer_;
  const std::shared_ptr<const PlanShape> shape_;
  const TraceQueue::Claim buffer_;
  Labels labels_;
  RunTrace trace_;
};

}  // namespace cellflow::detail
