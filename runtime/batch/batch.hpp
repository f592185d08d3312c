#pragma once

#include <atomic>
#include <cellflow/runtime.hpp>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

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
  bool saves = false;
  bool resumes = false;
  bool spreads = false;  // over ranks, whose plans must be the same as this one
  RunOptions run{};
  Shard shard{};
  std::function<void(std::string_view output, std::string_view rejects)> observer{};  // of what is written
};

// Ends a batch whose records have all been run, or as many as `max_failures` allows.
class RecordsFailed : public Error {
 public:
  using Error::Error;
};

// One run of a workflow over an input: the two ends of its stream.
//
// Threads: one constructs and opens it. Then one at a time calls give(), one take() and finish(), and any number
// counts().
class Batch {
 public:
  struct Counts {
    std::uint64_t all() const noexcept { return succeeded + dropped + failed; }

    std::uint64_t succeeded = 0;
    std::uint64_t dropped = 0;
    std::uint64_t failed = 0;
    std::uint64_t resumed = 0;  // of the first two
  };

  // It is given notes, warnings and the first failures, from any thread.
  using Report = std::function<void(const std::string& line)>;

  // Compiles the workflow, reads as far as the first record, and opens the outputs, in that order. Throws
  // WorkflowError, InputError and OutputError.
  Batch(std::shared_ptr<const WorkflowSpec> spec, Map params, const Functions& functions, BatchOptions options,
        Report report);

  // Needed if it saves. Throws CheckpointError if it cannot resume.
  void open_store(CheckpointStore& store);

  // Runs it here. The Runtime must be shut down before the Batch is destroyed.
  RunHandle start(Runtime& runtime);

  // Or else: these give the records, none at the end, and take their results in the same order. take() and finish()
  // throw OutputError and RecordsFailed.
  std::vector<InputRecord> give(std::size_t most, const std::stop_token& stop);
  void take(const std::vector<Outcome<Value>>& results, const std::stop_token& stop);
  void finish();

  const BatchPlan& plan() const noexcept { return plan_; }
  const std::optional<CsvStyle>& csv() const noexcept { return csv_; }
  RecordFormat& format() const noexcept { return reader_.format(); }
  SavedBatch* saved() const noexcept { return saved_.get(); }
  double progress() const noexcept { return reader_.progress(); }
  Counts counts() const;

  // Whether the output has been put in place.
  bool finished() const noexcept { return finished_.load(std::memory_order_relaxed); }  // Relaxed: read after the run.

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
  const bool as_array_;
  const std::shared_ptr<SavedBatch> saved_;  // null without a database
  const BatchPlan plan_;
  RecordReader reader_;
  OutputFile output_;
  std::optional<OutputFile> rejects_;
  ChunkQueue chunks_;

  // The source's.
  std::span<const InputRecord> ungiven_;

  // The sink's: what it has yet to write.
  std::string output_text_;
  std::string rejects_text_;
  std::string saved_block_;

  mutable std::mutex counts_mutex_;
  Counts counts_;
  std::atomic<bool> finished_{false};
};

}  // namespace cellflow::detail
