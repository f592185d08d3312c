#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>

#include "runtime/batch/batch_options.hpp"
#include "runtime/batch/record_result.hpp"
#include "runtime/batch/saved_batch.hpp"
#include "runtime/graph/chunk_ends.hpp"
#include "runtime/records/output_file.hpp"
#include "runtime/records/record_reader.hpp"
#include "runtime/workflow/spec.hpp"

namespace cellflow::detail {

// Throws Error if the name of the output or of the rejects promises a format that would not be written.
void check_output_names(const BatchOptions& options);

ResultFormat result_format_for(const BatchOptions& options);

// Everything that a batch writes: its output, its rejects and its saved results. The run's threads turn results into
// blocks of text, so all that is left to do in order is to count them and to write them.
//
// Threads: any number may call start_block() and counts(). One at a time may write a block, flush() or finish().
class BatchOutput {
 public:
  // Opens the files. `saved` may be null. All the arguments must outlive this object. Throws OutputError.
  BatchOutput(const BatchOptions& options, const WorkflowSpec& spec, const RecordReader& input, SavedBatch* saved,
              const BatchReport& report);

  // Returns a block for the results of `records`, or of as many of the first as it is given. Writing the block throws
  // OutputError and RecordsFailed.
  std::unique_ptr<ResultBlock> start_block(std::span<const InputRecord> records);

  // Small blocks are gathered before they are written. This writes what has been gathered.
  void flush(const std::stop_token& stop);

  // Completes the files. Throws OutputError.
  void finish(bool is_cut_short);

  BatchCounts counts() const;

 private:
  class Block;

  struct Texts {
    std::size_t size() const noexcept { return output.size() + rejects.size() + saved.size(); }

    std::string output;
    std::string rejects;
    std::string saved;
  };

  void take(Texts& texts, const BatchCounts& counts, const std::stop_token& stop);
  void write(const Texts& texts, const std::stop_token& stop);
  void report_failure(std::uint64_t number, const std::string& line) const;
  [[noreturn]] void stop_at_failure(const std::stop_token& stop);

  const BatchOptions& options_;
  const RecordReader& input_;
  SavedBatch* const saved_;
  const BatchReport& report_;
  const ResultFormat format_;
  const bool as_array_;  // whether the output is one JSON array
  OutputFile output_;
  std::optional<OutputFile> rejects_;
  Texts gathered_;

  mutable std::mutex counts_mutex_;
  BatchCounts counts_;
};

}  // namespace cellflow::detail
