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
#include "runtime/records/chunk_reader.hpp"
#include "runtime/records/input_text.hpp"
#include "runtime/records/record.hpp"
#include "runtime/records/record_format.hpp"

namespace cellflow::detail {

// The ChunkReader of CSV and JSON.
//
// A chunk is made in three steps, so that most of the work can be done on many threads:
// 1. read() gives a block of bytes that is cut off anywhere. Of a plain file, it only says where the block is.
// 2. split() reads such a block, and finds its records on the assumption that its second line starts one.
// 3. join() completes the record that the previous block left open. That shows whether the assumption was right; if
//    not, as inside a quoted cell of several lines, it finds the block's records again.
class RecordReader final : public ChunkReader {
 public:
  // Opens the input and reads up to the first record. `layout` must outlive the reader.
  RecordReader(const std::string& path, const InputOptions& options, const RecordLayout& layout);

  std::vector<FileColumn> columns() override;
  Value format_description() const override { return format_->description(); }
  std::unique_ptr<Chunk> read(const std::stop_token& stop) override;
  void split(Chunk& chunk) const override;
  std::string join(Chunk& chunk) override;
  std::optional<double> progress() const noexcept override { return text_ ? text_->progress() : std::nullopt; }
  std::vector<std::string> take_notes() noexcept override { return std::exchange(notes_, {}); }

 private:
  enum class Encoding : std::uint8_t { ascii_so_far, utf8, windows_1252 };

  bool read_more();
  std::size_t find_non_space(std::size_t start);
  std::size_t find_line_feed(std::size_t start);
  void skip_first_comments();
  std::string find_format(const std::string& path, const InputOptions& options);
  std::string find_json_format(const std::string& named, std::size_t first);
  void open(const std::string& path, const InputOptions& options, const RecordLayout& layout);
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
  std::uint64_t line_ = 1;
  bool started_ = false;
  bool skipping_line_ = false;  // whether the rest of an overlong line is being discarded
  Encoding encoding_ = Encoding::ascii_so_far;
  std::vector<std::string> notes_;
};

}  // namespace cellflow::detail
