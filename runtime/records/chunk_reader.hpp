#pragma once

#include <cellflow/value.hpp>
#include <cstddef>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "runtime/records/chunk.hpp"
#include "runtime/records/csv_options.hpp"

namespace cellflow::detail {

// How the files of an input are read.
struct InputOptions {
  std::string format{};  // "jsonl", "json", "csv", "tsv" or "parquet"; if empty, told by the name and the first bytes
  std::string encoding{};
  std::string comment{};  // if it is not empty, a line that starts with it is skipped
  CsvOptions csv{};
  std::size_t threads = 1;
  std::string lone_record = "{}";  // the JSON that stands in for an input with an empty path
};

// What messages call a file. The path "-" means standard input.
inline std::string input_name(const std::string& path) { return path == "-" ? "standard input" : path; }

struct FileColumn {
  std::string name;
  std::string parquet_type{};  // empty in any other format
};

// Splits one file into records, without parsing them. Failures are thrown as an InputError that names the file.
//
// Threads: one at a time may call read(), and one at a time join(), in the same order. Any number may call split().
class ChunkReader {
 public:
  ChunkReader() = default;
  ChunkReader(const ChunkReader&) = delete;
  ChunkReader& operator=(const ChunkReader&) = delete;
  virtual ~ChunkReader() = default;

  // Returns the names that the records have. It must be called before read(). For JSON it waits for the first MiB,
  // and returns the keys in that.
  virtual std::vector<FileColumn> columns() = 0;

  // Returns the RecordFormat::description() of the records.
  virtual Value format_description() const = 0;

  // A chunk is made in these three steps. read() returns null after the last, and waits only if it has no input.
  virtual std::unique_ptr<Chunk> read(const std::stop_token& stop) = 0;
  virtual void split(Chunk& chunk) const = 0;

  // Returns the message of a fault that ends the input, or an empty string. The chunk has the records before it.
  virtual std::string join(Chunk& chunk) = 0;

  // Returns the fraction that has been read, or nullopt if the size is unknown. Must not run beside read().
  virtual std::optional<double> progress() const noexcept = 0;

  // Returns notes on what the reader has assumed since the last call. Must not run beside join().
  virtual std::vector<std::string> take_notes() noexcept = 0;
};

}  // namespace cellflow::detail
