#pragma once

#include <atomic>
#include <cellflow/runtime.hpp>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/batch/batch_plan.hpp"
#include "runtime/batch/chunk_queue.hpp"
#include "runtime/batch/saved_batch.hpp"
#include "runtime/records/output_file.hpp"
#include "runtime/records/record_reader.hpp"

namespace cellflow::detail {

struct BatchOptions {
  InputOptions input{};
  std::string output = "-";
  std::string rejects{};
  bool raw_csv = false;
  std::uint64_t max_failures = 0;  // 0 means any number
  std::size_t threads = 1;
  bool saves = false;  // whether results and calls are saved in a database
  bool resumes = false;
  bool spreads = false;  // whether MPI ranks run the records; their plans must equal this batch's plan
  RunOptions run{};
  Shard shard{};

  // Called with each piece of text that has been written to the output and to the rejects file.
  std::function<void(std::string_view output, std::string_view rejects)> observer{};
};

// Ends a batch in which records failed, either after the last record or on reaching `max_failures`.
class RecordsFailed : public Error {
 public:
  using Error::Error;
};

// One run of a workflow over the records of an input. The Batch is the source and the sink of the plan's stream: it
// reads the records, and it writes and saves their results.
//
// Threads: one thread constructs the Batch and opens its store. After that, one thread at a time may call give(), one
// at a time may call take() and finish(), and any number may call counts().
class Batch {
 public:
  struct Counts {
    std::uint64_t all() const noexcept { return succeeded + dropped + failed; }

    std::uint64_t succeeded = 0;
    std::uint64_t dropped = 0;
    std::uint64_t failed = 0;
    std::uint64_t resumed = 0;  // succeeded or dropped records whose result was saved by an earlier run
  };

  // Receives notes, warnings and the first few failures. Any thread may call it.
  using Report = std::function<void(const std::string& line)>;

  // Compiles the workflow, reads as far as the first record, and opens the outputs, in that order. Throws
  // WorkflowError, InputError and OutputError.
  Batch(std::shared_ptr<const WorkflowSpec> spec, Map params, const Functions& functions, BatchOptions options,
        Report report);

  // A batch that saves needs its store before the first give(); start() opens the store itself. Throws CheckpointError
  // if the batch cannot be resumed.
  void open_store(CheckpointStore& store);

  // Runs the batch in this process. The Runtime must be shut down before the Batch is destroyed.
  RunHandle start(Runtime& runtime);

  // A caller that runs the records elsewhere uses these three functions instead of start(). give() returns the next
  // records, or none at the end. take() accepts their results, in the same order. finish() completes the outputs.
  // take() and finish() throw OutputError and RecordsFailed.
  std::vector<InputRecord> give(std::size_t most, const std::stop_token& stop);
  void take(const std::vector<Outcome<Value>>& results, const std::stop_token& stop);
  void finish();

  const BatchPlan& plan() const noexcept { return plan_; }
  const std::optional<CsvStyle>& csv() const noexcept { return csv_; }
  RecordFormat& format() const noexcept { return reader_.format(); }
  SavedBatch* saved() const noexcept { return saved_.get(); }
  double progress() const noexcept { return reader_.progress(); }
  Counts counts() const;

  // Whether the output has been committed.
  // Relaxed: the flag is read only after the run has ended, and publishes no other data.
  bool finished() const noexcept { return finished_.load(std::memory_order_relaxed); }

 private:
  BatchPlan make_plan(const Functions& functions);
  void report_notes();
  void take_success(const InputRecord& record, const Value& result, Counts& counts);
  void take_failure(const InputRecord& record, const Failure& failure, Counts& counts);
  void write_out(const std::stop_token& stop);

  const std::shared_ptr<const WorkflowSpec> spec_;
  const Map params_;
  const BatchOptions options_;
  const Report report_;
  const std::optional<CsvStyle> csv_;
  const bool as_array_;                      // whether the output is one JSON array
  const std::shared_ptr<SavedBatch> saved_;  // null without a database
  const BatchPlan plan_;
  RecordReader reader_;
  OutputFile output_;
  std::optional<OutputFile> rejects_;
  ChunkQueue chunks_;

  // The records of the newest chunk that give() has not returned yet. Only give() uses this member.
  std::span<const InputRecord> ungiven_;

  // Text that write_out() has not written yet. Only take() and finish() use these members.
  std::string output_text_;
  std::string rejects_text_;
  std::string saved_block_;

  mutable std::mutex counts_mutex_;
  Counts counts_;
  std::atomic<bool> finished_{false};
};

}  // namespace cellflow::detail
