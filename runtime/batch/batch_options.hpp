#pragma once

#include <cellflow/error.hpp>
#include <cellflow/options.hpp>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/records/chunk_reader.hpp"
#include "runtime/records/record_key.hpp"
#include "runtime/workflow/lowering.hpp"

namespace cellflow::detail {

enum class OutputFormat : std::uint8_t { jsonl, json, csv, tsv, parquet };

// Where the main output or one result goes.
struct Destination {
  std::string result{};  // empty for the main output
  std::string path = "-";
  OutputFormat format = OutputFormat::jsonl;
};

struct BatchOptions {
  std::vector<std::string> input_files{};  // with none, the input is one record
  InputOptions input{};
  std::vector<Destination> destinations{};
  std::string rejects{};
  bool raw_csv = false;
  std::uint64_t max_failures = 0;  // 0 means any number
  std::uint64_t limit = 0;         // how many records run; 0 means all
  std::size_t threads = 1;
  bool saves = false;              // whether results and calls are saved in a database
  bool saves_every_result = true;  // see SavedBatch::wants_cheap_results()
  bool resumes = false;
  bool allows_changes = false;
  bool spreads = false;  // whether MPI ranks run the records; their plans must equal this batch's plan
  RunOptions run{};
  Shard shard{};

  std::optional<Mocks> mocks{};  // set for a test

  // Called with each piece of text that is written. `file` is the destination's position, or one more than the last for
  // the rejects.
  std::function<void(std::size_t file, std::string_view text)> observer{};
};

// Ends a batch in which records failed, either after the last record or on reaching `max_failures`.
class RecordsFailed : public Error {
 public:
  using Error::Error;
};

struct BatchCounts {
  std::uint64_t all() const noexcept { return succeeded + dropped + failed + paused; }

  BatchCounts operator+(const BatchCounts& more) const noexcept {
    return {succeeded + more.succeeded,         dropped + more.dropped, failed + more.failed, resumed + more.resumed,
            guarded_cells + more.guarded_cells, paused + more.paused};
  }

  std::uint64_t succeeded = 0;
  std::uint64_t dropped = 0;
  std::uint64_t failed = 0;
  std::uint64_t resumed = 0;        // succeeded or dropped records whose result was saved by an earlier run
  std::uint64_t guarded_cells = 0;  // cells of CSV that got an apostrophe; see CsvStyle::raw
  std::uint64_t paused = 0;         // records that wait for an answer, a time or their session
};

// Receives notes, warnings and the first few failures. Any thread may call it.
using BatchReport = std::function<void(const std::string& line)>;

}  // namespace cellflow::detail
