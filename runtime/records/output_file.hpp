#pragma once

#include <cellflow/error.hpp>
#include <filesystem>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

#include "runtime/records/compression.hpp"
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
// atomically, so the file appears under its name only when it is complete. A pipe or a device is written directly. What
// goes to a name that ends in .gz or .zst is compressed. All functions report failures by throwing OutputError.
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

  // Does all that can fail for lack of space, so that several files can be completed before any of them appears.
  void complete();
  void commit();

  // Returns the folder for a large temporary file that belongs to this output.
  std::filesystem::path scratch_folder() const;
  const std::string& name() const noexcept { return name_; }

 private:
  void write_bytes(std::string_view bytes, const std::stop_token& stop);
  void start_writing_back(std::size_t new_bytes) noexcept;
  void open_path(const std::string& path);
  void open_stream(int number);
  void open_temporary();
  void name_temporary();

  std::string name_;
  std::filesystem::path target_;     // empty for a pipe or a device
  std::filesystem::path temporary_;  // empty while the temporary file has no name
  Descriptor file_;
  std::unique_ptr<Compressor> compressor_;
  std::size_t unsynced_bytes_ = 0;
  bool is_complete_ = false;
  bool may_block_ = false;  // whether file_ is a pipe, socket or terminal in blocking mode
};

}  // namespace cellflow::detail
