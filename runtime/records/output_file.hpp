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

// Whatever was reading the output has stopped, as `head` does.
class OutputClosed : public OutputError {
 public:
  using OutputError::OutputError;
};

// A file that appears under its name only when it is complete, in one step; or else a pipe or a device, which is
// written as it goes. Everything throws OutputError.
//
// Threads: one at a time.
class OutputFile {
 public:
  // "-" is standard output.
  explicit OutputFile(const std::string& path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view bytes, const std::stop_token& stop);
  void commit();

 private:
  void open_stream(int number);
  void open_draft();
  void name_draft();

  std::string name_;
  std::filesystem::path target_;  // empty for a pipe or a device
  std::filesystem::path draft_;   // empty while the file has no name
  Descriptor file_;
  bool may_block_ = false;
};

}  // namespace cellflow::detail
