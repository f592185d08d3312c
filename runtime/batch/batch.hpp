#pragma once

#include <atomic>
#include <cellflow/runtime.hpp>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <vector>

#include "runtime/batch/batch_options.hpp"
#include "runtime/batch/batch_output.hpp"
#include "runtime/batch/batch_plan.hpp"
#include "runtime/batch/saved_batch.hpp"
#include "runtime/graph/chunk_ends.hpp"
#include "runtime/records/input_chain.hpp"
#include "runtime/threads/stop_state.hpp"

namespace cellflow::detail {

// One run of a workflow over the records of an input. The Batch is the two ends of the plan's stream.
//
// Threads: one thread constructs the Batch and opens its store. After that, one thread at a time may call next_chunk(),
// and BatchOutput says who may write.
class Batch final : private ChunkEnds {
 public:
  // Compiles the workflow, reads as far as the first record, and opens the outputs, in that order. Throws
  // WorkflowError, InputError and OutputError.
  Batch(std::shared_ptr<const WorkflowSpec> spec, Map params, const Functions& functions, BatchOptions options,
        BatchReport report);

  // A batch that saves needs its store before it reads a chunk; start() opens the store itself. Throws CheckpointError
  // if the batch cannot be resumed.
  void open_store(CheckpointStore& store);

  // Runs the batch in this process. Once the run has ended, call end_programs(), and then shut the Runtime down.
  RunHandle start(Runtime& runtime);

  // Returns when none of the batch's programs is left. Throws Error if there has been a CallFault.
  void end_programs();

  void note(const std::string& text) const { report_("note: " + text); }

  // Stops the run, and erases whatever the fault has put in doubt. Any thread may call it.
  void note_fault(const CallFault& fault);

  // A caller that runs the records elsewhere uses these three functions instead of start(). next_chunk() returns the
  // next records, or null at the end. Their results go to output(), in the same order. finish() completes the outputs,
  // and throws RecordsFailed if any record has failed.
  std::shared_ptr<const Chunk> next_chunk(const std::stop_token& stop);
  BatchOutput& output() noexcept { return output_; }
  void finish();

  const BatchPlan& plan() const noexcept { return plan_; }
  FormatSet& formats() noexcept { return reader_.formats(); }
  const std::vector<std::string>& kept_columns() const noexcept { return kept_columns_; }
  SavedBatch* saved() const noexcept { return saved_.get(); }
  double progress() const noexcept { return reader_.progress(); }
  BatchCounts counts() const { return output_.counts(); }

  // Whether the output has been committed.
  // Relaxed: the flag is read only after the run has ended, and publishes no other data.
  bool finished() const noexcept { return finished_.load(std::memory_order_relaxed); }

 private:
  class StreamChunk;

  std::unique_ptr<ItemChunk> read(const std::stop_token& stop) override;
  void flush(const std::stop_token& stop) override { output_.flush(stop); }
  bool may_stop_at_a_failure() const noexcept override { return options_.max_failures != 0; }

  bool is_in_shard(const InputRecord& record) const;
  void run_records(const std::stop_token& stop);
  BatchPlan make_plan(const Functions& functions);
  bool needs_columns() const noexcept;
  bool needs_whole_records() const noexcept;
  std::vector<std::string> keep_columns();
  SavedBatch::IfSaved if_saved() const noexcept;
  void report_notes();
  std::unique_ptr<Chunk> read_chunk(const std::stop_token& stop);
  void apply_limit(Chunk& chunk);
  std::shared_ptr<Chunk> admit(const std::shared_ptr<Chunk>& chunk);

  const std::shared_ptr<const WorkflowSpec> spec_;
  const Map params_;
  const BatchOptions options_;
  const BatchReport report_;
  std::stop_source stop_at_fault_ = make_stop_source();
  std::mutex fault_mutex_;
  std::string fault_;                        // the message of the first fault; guarded by fault_mutex_
  const std::shared_ptr<SavedBatch> saved_;  // null without a database
  const BatchPlan plan_;
  InputChain reader_;
  const std::vector<std::string> kept_columns_;  // as the plan's ResultMaker has been told
  BatchOutput output_;
  Runtime* runtime_ = nullptr;
  std::shared_ptr<Chunk> unadmitted_;  // what next_chunk() has left of its last chunk
  std::uint64_t admitted_ = 0;         // records, if there is a limit
  std::stop_source at_limit_ = make_stop_source();
  std::atomic<bool> finished_{false};
};

}  // namespace cellflow::detail
