// gzip and zstd, for inputs and outputs. Failures are thrown as Error.
#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace cellflow::detail {

// Data can consist of several members or frames, which are decompressed one after another.
//
// Threads: one at a time.
class Decompressor {
 public:
  // Returns null unless `start`, the first bytes of some data, shows that it is compressed.
  static std::unique_ptr<Decompressor> for_data(std::string_view start);

  Decompressor() = default;
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;
  virtual ~Decompressor() = default;

  // Takes bytes from the front of `input`, and appends what they stand for to `out`. Returns whether it has appended
  // anything. If it has not, `input` is used up.
  virtual bool decompress(std::string& input, std::string& out) = 0;

  // Throws unless the data could end where the input so far does.
  virtual void check_complete() const = 0;
};

// Threads: one at a time.
class Compressor {
 public:
  // Returns null unless the name ends in .gz or .zst.
  static std::unique_ptr<Compressor> for_name(const std::string& name);

  Compressor() = default;
  Compressor(const Compressor&) = delete;
  Compressor& operator=(const Compressor&) = delete;
  virtual ~Compressor() = default;

  // Appends whatever compressed bytes are ready to `out`.
  virtual void compress(std::string_view bytes, bool is_last, std::string& out) = 0;
};

// Returns the extension that tells a file's format, in lower case and without its dot: "csv" for a.CSV.gz.
std::string format_extension(const std::string& name);

}  // namespace cellflow::detail
