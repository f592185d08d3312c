#pragma once

#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "runtime/records/descriptor.hpp"
#include "runtime/records/encoding.hpp"

namespace cellflow::detail {

// The text of a file or a pipe: unzipped, without a byte-order mark, with lines that end in a line feed, and converted
// to UTF-8 if it is UTF-16 or an encoding was named. Everything throws Error.
//
// Threads: one at a time.
class InputText {
 public:
  // "-" is standard input. An empty `encoding` is found out. It reads the first bytes.
  InputText(const std::string& path, const std::string& encoding);
  InputText(const InputText&) = delete;
  InputText& operator=(const InputText&) = delete;
  ~InputText();

  // Appends what there is, and waits only if there is nothing. False at the end.
  bool read(std::string& out, const std::stop_token& stop);

  // Whether the text has said so, or was converted.
  bool is_surely_utf8() const noexcept { return surely_utf8_; }

  // The part of a regular file that has been read.
  std::optional<double> progress() const noexcept;

 private:
  class Inflater;

  bool read_file(std::string& out, const std::stop_token& stop);
  bool read_unzipped(std::string& out, const std::stop_token& stop);
  bool read_decoded(std::string& out, const std::stop_token& stop);

  Descriptor file_;
  std::optional<std::size_t> file_size_;
  std::size_t file_read_ = 0;
  std::unique_ptr<Inflater> inflater_;
  std::optional<Decoder> decoder_;
  std::string start_;  // read already, and not yet given out
  bool ended_ = false;
  bool surely_utf8_ = false;
  std::optional<bool> lines_end_in_return_;
};

}  // namespace cellflow::detail
