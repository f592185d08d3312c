#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/records/input_text.hpp"
#include "runtime/records/record.hpp"
#include "runtime/records/record_format.hpp"

namespace cellflow::detail {

struct InputOptions {
  std::string path{};    // "-" is standard input, and none gives one empty record
  std::string format{};  // "jsonl", "json", "csv" or "tsv"; otherwise by the name and the first bytes
  std::string encoding{};
  std::optional<DecimalMark> decimal_mark{};
};

// Cuts an input into records, without parsing them. What it throws is an InputError that names the input.
//
// Threads: one at a time calls next(), and any number the rest.
class RecordReader {
 public:
  // Reads as far as the first record. The layout outlives it.
  RecordReader(const InputOptions& options, const RecordLayout& layout);

  // Null at the end. It waits only if there is no whole record.
  std::unique_ptr<Chunk> next(const std::stop_token& stop);

  RecordFormat& format() const noexcept { return *format_; }
  const std::string& name() const noexcept { return name_; }

  // From 0 to 1, or below 0 if the size is unknown. Relaxed: a number to show.
  double progress() const noexcept { return progress_.load(std::memory_order_relaxed); }

  // What it has assumed since the last call. Not beside next().
  std::vector<std::string> take_notes() noexcept { return std::exchange(notes_, {}); }

 private:
  enum class Encoding : std::uint8_t { ascii_so_far, utf8, windows_1252 };

  bool read_more(const std::stop_token& stop);
  std::size_t letter_from(std::size_t start);  // the first that is not space, or the end
  std::string find_format(const InputOptions& options);
  void open(const InputOptions& options, const RecordLayout& layout);
  void cut_records(Chunk& chunk);
  void check_encoding(Chunk& chunk);
  void note_wrapper(const InputRecord& first);

  std::string name_;
  const RecordLayout& layout_;
  std::optional<InputText> text_;
  std::unique_ptr<RecordFormat> format_;
  std::string rest_;               // read, and not yet in a chunk
  std::size_t usual_records_ = 0;  // in a chunk
  std::uint64_t records_ = 0;
  std::uint64_t line_ = 1;
  bool started_ = false;
  bool ended_ = false;
  bool skipping_line_ = false;
  Encoding encoding_ = Encoding::ascii_so_far;
  std::atomic<double> progress_{-1};
  std::vector<std::string> notes_;
};

}  // namespace cellflow::detail
