#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "runtime/records/input_text.hpp"
#include "runtime/records/record.hpp"
#include "runtime/records/record_format.hpp"
#include "runtime/records/text_fields.hpp"

namespace cellflow::detail {

struct InputOptions {
  std::string path{};    // "-" means standard input, and an empty path gives one empty record
  std::string format{};  // "jsonl", "json", "csv" or "tsv"; if empty, detected from the file name and the first bytes
  std::string encoding{};
  std::optional<DecimalMark> decimal_mark{};
};

// Splits an input into records, without parsing them. Failures are thrown as an InputError that names the input.
//
// Threads: only one thread at a time may call next(). Any number may call the other functions.
class RecordReader {
 public:
  // Opens the input and reads up to the first record. `layout` must outlive the reader.
  RecordReader(const InputOptions& options, const RecordLayout& layout);

  // Returns the next records, or null at the end of the input. Waits only if no complete record is available.
  std::unique_ptr<Chunk> next(const std::stop_token& stop);

  RecordFormat& format() const noexcept { return *format_; }
  const std::string& name() const noexcept { return name_; }

  // Returns the fraction of the input that has been read, from 0 to 1, or a negative number if the size is unknown.
  // Relaxed: the number is only displayed, and publishes no other data.
  double progress() const noexcept { return progress_.load(std::memory_order_relaxed); }

  // Returns notes on what the reader has assumed since the last call. Must not run at the same time as next().
  std::vector<std::string> take_notes() noexcept { return std::exchange(notes_, {}); }

 private:
  enum class Encoding : std::uint8_t { ascii_so_far, utf8, windows_1252 };

  bool read_more(const std::stop_token& stop);
  std::size_t find_non_space(std::size_t start);
  std::size_t find_line_feed(std::size_t start);
  std::string find_format(const InputOptions& options);
  void open(const InputOptions& options, const RecordLayout& layout);
  void cut_records(Chunk& chunk);
  void check_encoding(Chunk& chunk);
  void note_wrapper(const InputRecord& first);

  std::string name_;
  const RecordLayout& layout_;
  std::optional<InputText> text_;
  std::unique_ptr<RecordFormat> format_;
  std::string rest_;                  // text that has been read but is not in a chunk yet
  std::size_t expected_records_ = 0;  // how many records to reserve in the next chunk
  std::uint64_t records_ = 0;
  std::uint64_t line_ = 1;
  bool started_ = false;
  bool ended_ = false;
  bool skipping_line_ = false;  // whether the rest of an overlong line is being discarded
  Encoding encoding_ = Encoding::ascii_so_far;
  std::atomic<double> progress_{-1};
  std::vector<std::string> notes_;
};

}  // namespace cellflow::detail
