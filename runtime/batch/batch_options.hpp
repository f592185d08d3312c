#pragma once

#include <cellflow/error.hpp>
#include <cellflow/options.hpp>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/records/record_key.hpp"
#include "runtime/records/record_reader.hpp"

namespace cellflow::detail {

enum class OutputFormat : std::uint8_t { jsonl, json, csv, tsv };

struct BatchOptions {
  InputOptions input{};
  std::string output = "-";
  std::optional<OutputFormat> output_format{};  // if it is not set, the name of the output tells it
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

  // Called with each piece of text that has been written to the output and to the rejects file.
  std::function<void(std::string_view output, std::string_view rejects)> observer{};
};

// Ends a batch in which records failed, either after the last record or on reaching `max_failures`.
class RecordsFailed : public Error {
 public:
  using Error::Error;
};

struct BatchCounts {
  std::uint64_t all() const noexcept { return succeeded + dropped + failed; }

  BatchCounts operator+(const BatchCounts& more) const noexcept {
    return {succeeded + more.succeeded, dropped + more.dropped, failed + more.failed, resumed + more.resumed,
            guarded_cells + more.guarded_cells};
  }

  std::uint64_t succeeded = 0;
  std::uint64_t dropped = 0;
  std::uint64_t failed = 0;
  std::uint64_t resumed = 0;        // succeeded or dropped records whose result was saved by an earlier run
  std::uint64_t guarded_cells = 0;  // cells of CSV that got an apostrophe; see CsvStyle::raw
};

// Receives notes, warnings and the first few failures. Any thread may call it.
using BatchReport = std::function<void(const std::string& line)>;

}  // namespace cellflow::detail
