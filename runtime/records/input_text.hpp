#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "runtime/records/compression.hpp"
#include "runtime/records/descriptor.hpp"
#include "runtime/records/file_watch.hpp"
#include "runtime/text/encoding.hpp"

namespace cellflow::detail {

// Reads the text of a file or a pipe. It decompresses gzip and zstd, drops a byte-order mark, and turns the line ends
// of a file that uses bare carriage returns into line feeds. It converts the text to UTF-8 if the text is UTF-16 or
// UTF-32, or if an encoding was named. Its functions report failures by throwing Error.
//
// Threads: one at a time, except that any number may call read_range().
class InputText {
 public:
  // Opens the input and reads its first bytes. The path "-" means standard input. If `encoding` is empty, the encoding
  // is detected.
  InputText(const std::string& path, const std::string& encoding);
  InputText(const InputText&) = delete;
  InputText& operator=(const InputText&) = delete;
  ~InputText() = default;

  // Appends the available text to `out`, and waits only if there is none. Returns false at the end of the input.
  bool read(std::string& out, const std::stop_token& stop);

  // Passes over the next block, and returns where it is, for another thread to read. Returns nullopt unless the block
  // is in a regular file, is of full size, and needs no conversion.
  std::optional<FileRange> skip_block();
  void read_range(const FileRange& range, std::string& out) const;

  // Throws Error if the file has been truncated or rewritten. Every read must have ended before this call.
  void check_unchanged() const;

  // Whether there is input, or its end, that read() would not have to wait for.
  bool is_ready() const noexcept;

  // Returns whether the text began with UTF-8's byte-order mark, or is being converted to UTF-8.
  bool is_surely_utf8() const noexcept { return surely_utf8_; }

  // Returns the fraction of the file that has been read, or nullopt if the input is empty or not a regular file.
  std::optional<double> progress() const noexcept;

 private:
  // The stages of read(). Each function takes its bytes from the one above it, and returns false at the end.
  bool read_file(std::string& out, const std::stop_token& stop);
  bool read_unzipped(std::string& out, const std::stop_token& stop);
  bool read_decoded(std::string& out, const std::stop_token& stop);

  void detect_line_ends(std::string& out, std::size_t from, const std::stop_token& stop);

  const std::size_t block_size_;
  Descriptor file_;
  std::optional<std::size_t> file_size_;
  std::unique_ptr<FileWatch> watch_;  // null unless file_size_ is set
  std::size_t file_read_ = 0;
  std::unique_ptr<Decompressor> decompressor_;
  std::string compressed_;  // what the decompressor has not taken yet
  std::optional<Decoder> decoder_;
  std::string start_;  // the text that the constructor read, until read() returns it
  bool ended_ = false;
  bool surely_utf8_ = false;
  std::optional<bool> lines_end_in_return_;  // unset until the end of the first line has been read
};

}  // namespace cellflow::detail
