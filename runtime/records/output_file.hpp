#pragma once

#include <cellflow/error.hpp>
#include <filesystem>
#include <stop_token>
#include <string>
#include <string_view>

#include "runtime/records/descriptor.hpp"

namespace cellflow::detail {

class OutputError : public Error {
 public:
  using Error::Error;
};

// The program that was reading the output has closed its end, as `head` does.
class OutputClosed : public OutputError {
 public:
  using OutputError::OutputError;
};

// The destination of a batch's output. A regular file is written to a temporary file, which commit() renames
// atomically, so the file appears under its name only when it is complete. A pipe or a device is written directly. All
// functions report failures by throwing OutputError.
//
// Threads: one at a time.
class OutputFile {
 public:
  // The path "-" means standard output.
  explicit OutputFile(const std::string& path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view bytes, const std::stop_token& stop);
  void commit();

 private:
  void open_path(const std::string& path);
  void open_stream(int number);
  void open_temporary();
  void name_temporary();

  std::string name_;
  std::filesystem::path target_;     // empty for a pipe or a device
  std::filesystem::path temporary_;  // empty while the temporary file has no name
  Descriptor file_;
  bool may_block_ = false;  // whether file_ is a pipe, socket or terminal in blocking mode
};

}  // namespace cellflow::detail
