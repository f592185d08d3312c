#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "runtime/batch/batch_options.hpp"
#include "runtime/batch/record_result.hpp"
#include "runtime/batch/row_file.hpp"
#include "runtime/batch/saved_batch.hpp"
#include "runtime/graph/chunk_ends.hpp"
#include "runtime/records/input_chain.hpp"
#include "runtime/totals/groups.hpp"
#include "runtime/totals/shared_groups.hpp"

namespace cellflow::detail {

// Everything that a batch writes: its outputs, its rejects and its saved results. The run's threads turn results into
// blocks of text and of groups, so all that is left to do in order is to count, to merge and to write them.
//
// Threads: any number may call start_block() and counts(). One at a time may write a block, flush() or finish().
class BatchOutput {
 public:
  // Opens the files. `saved` may be null. All the arguments must outlive this object. Throws OutputError.
  BatchOutput(std::string workflow, const BatchOptions& options, const ResultMaker& maker, const InputChain& input,
              SavedBatch* saved, const BatchReport& report);

  // Returns a block for the results of the chunk's records from `first` on, or of as many of them as it is given.
  // Writing the block throws OutputError, RecordsFailed, and an Error if totals cannot be kept.
  std::unique_ptr<ResultBlock> start_block(const std::shared_ptr<const Chunk>& chunk, std::size_t first);

  // Small blocks are gathered before they are written. This writes what has been gathered.
  void flush(const std::stop_token& stop);

  // Writes the totals, and completes the files. None appears before all are complete. Throws Error.
  void finish(bool is_cut_short);

  BatchCounts counts() const;

 private:
  class Block;  // in output_block.cpp

  // What some rows add to one destination.
  struct Piece {
    std::string rows{};
    std::unique_ptr<Groups> groups{};  // those that are still to be merged, if any
    std::optional<RowTypes> types{};   // set for rows of Parquet
  };

  struct Pieces {
    std::vector<Piece> destinations;
    std::string rejects{};
    std::string saved{};
  };

  void open_destination(std::size_t position, const InputChain& input);
  RowFile::Observer observer_of(std::size_t file) const;
  Pieces empty_pieces() const;
  void take(Pieces& pieces, const BatchCounts& counts, const std::stop_token& stop);
  void write_totals(std::size_t destination);
  void report_failure(std::uint64_t number, const std::string& line) const;
  [[noreturn]] void stop_at_failure(const std::stop_token& stop);

  static constexpr std::uint64_t failures_reported = 5;

  const std::string workflow_;
  const BatchOptions& options_;
  const ResultMaker& maker_;
  SavedBatch* const saved_;
  const BatchReport& report_;
  std::deque<RowFile> files_;                          // one for each destination
  std::vector<std::unique_ptr<SharedGroups>> groups_;  // the same, but null where there are no totals
  std::vector<std::optional<RowTypes>> first_types_;   // the same, but set only for rows of Parquet
  bool checks_types_ = false;                          // whether any of those is set
  std::optional<RowFile> rejects_;
  std::string gathered_saved_;

  mutable std::mutex counts_mutex_;
  BatchCounts counts_;
};

}  // namespace cellflow::detail
