#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "runtime/records/chunk.hpp"
#include "runtime/records/csv_options.hpp"
#include "runtime/records/input_text.hpp"
#include "runtime/records/record.hpp"
#include "runtime/records/record_format.hpp"

namespace cellflow::detail {

struct InputOptions {
  // What messages call the input.
  std::string name() const { return path == "-" ? "standard input" : path; }

  std::string path{};    // "-" means standard input, and an empty path gives one empty record
  std::string format{};  // "jsonl", "json", "csv" or "tsv"; if empty, detected from the file name and the first bytes
  std::string encoding{};
  std::string comment{};  // if it is not empty, a line that starts with it is skipped
  CsvOptions csv{};
};

// Splits an input into records, without parsing them. Failures are thrown as an InputError that names the input.
//
// A chunk is made in three steps, so that most of the work can be done on many threads:
// 1. read() gives a block of bytes that is cut off anywhere. Of a plain file, it only says where the block is.
// 2. split() reads such a block, and finds its records on the assumption that its second line starts one.
// 3. join() completes the record that the previous block left open. That shows whether the assumption was right; if
//    not, as inside a quoted cell of several lines, it finds the block's records again. It then numbers the records.
//
// Threads: one at a time may call read(), and one at a time join(), in the same order. Any number may call the rest.
class RecordReader {
 public:
  // Opens the input and reads up to the first record. `layout` must outlive the reader.
  RecordReader(const InputOptions& options, const RecordLayout& layout);

  // Returns null after the last chunk. Waits only if no input is available.
  std::unique_ptr<Chunk> read(const std::stop_token& stop);
  void split(Chunk& chunk) const;
  void join(Chunk& chunk);

  // If join() has met a fault that ends the input, the chunk has the records before the fault. This then throws.
  bool has_fault() const noexcept { return !fault_.empty(); }
  void check_for_fault() const;

  RecordFormat& format() const noexcept { return *format_; }
  const std::string& name() const noexcept { return name_; }

  // Returns the fraction of the input that has been read, from 0 to 1, or a negative number if the size is unknown.
  // Relaxed: the number is only displayed, and publishes no other data.
  double progress() const noexcept { return progress_.load(std::memory_order_relaxed); }

  // Returns notes on what the reader has assumed since the last call. Must not run at the same time as join().
  std::vector<std::string> take_notes() noexcept { return std::exchange(notes_, {}); }

 private:
  enum class Encoding : std::uint8_t { ascii_so_far, utf8, windows_1252 };

  bool read_more();
  void note_progress() noexcept;
  std::size_t find_non_space(std::size_t start);
  std::size_t find_line_feed(std::size_t start);
  void skip_first_comments();
  std::string find_format(const InputOptions& options);
  std::string find_json_format(const std::string& named, std::size_t first);
  void open(const InputOptions& options, const RecordLayout& layout);
  std::optional<RecordFormat::Cut> cut_next(std::string_view text, bool last) const;
  bool can_put_off(const Chunk& chunk) const noexcept;
  void find_records(Chunk& chunk);
  void cut_rest(Chunk& chunk, std::vector<InputRecord>& records, bool last);
  void cut_text(std::string_view& text, std::vector<InputRecord>& records, bool last);
  void accept_guess(Chunk& chunk, const Chunk::Guess& guess, const std::vector<InputRecord>& joined);
  void check_encoding(Chunk& chunk, std::span<InputRecord> records);
  void note_wrapper(const InputRecord& first);

  std::string name_;
  const RecordLayout& layout_;
  const std::string comment_;
  std::optional<InputText> text_;
  std::unique_ptr<RecordFormat> format_;
  bool ended_ = false;
  std::uint64_t chunks_read_ = 0;
  bool last_chunk_read_ = false;

  // How many records to reserve in a chunk. Relaxed: it is only a hint.
  mutable std::atomic<std::size_t> expected_records_{0};

  // After the constructor, only join() uses the members from here to encoding_.
  std::string rest_;            // text that has been read but is not in a chunk yet
  std::size_t rest_tried_ = 0;  // the size of rest_ when it last held no whole record
  std::string fault_;
  std::uint64_t records_ = 0;
  std::uint64_t line_ = 1;
  bool started_ = false;
  bool skipping_line_ = false;  // whether the rest of an overlong line is being discarded
  Encoding encoding_ = Encoding::ascii_so_far;
  std::atomic<double> progress_{-1};
  std::vector<std::string> notes_;
};

}  // namespace cellflow::detail
