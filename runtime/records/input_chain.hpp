#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <set>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "runtime/records/chunk_reader.hpp"
#include "runtime/records/file_version.hpp"
#include "runtime/records/format_set.hpp"
#include "runtime/records/parquet_helper.hpp"

namespace cellflow::detail {

// Reads several files as one input, each in its own format. Failures are thrown as an InputError that names the file.
//
// Threads: as ChunkReader. Any number may call progress().
class InputChain {
 public:
  // Opens the first file, and checks the header of each other regular file, so that a wrong one is found before any
  // record runs. With no paths, the input is the lone record of the options.
  InputChain(std::vector<std::string> paths, InputOptions options, RecordLayout layout, bool needs_columns);

  // The columns of all files, in the order in which they first appear. A column has a Parquet type only if all files
  // are Parquet and those with it agree on that, and `file` is then one of them. There are none unless `needs_columns`
  // was set.
  struct KnownColumn : FileColumn {
    std::string file;
  };
  const std::vector<KnownColumn>& columns() const noexcept { return columns_; }

  // Stops reading the columns that no expression uses, so that they can be copied from file to file instead. Returns
  // false, and changes nothing, unless all files are Parquet with the same columns. It needs `needs_columns`, and must
  // come before any read().
  bool leave_kept_columns();

  // The files from which the columns that were left are to be copied. The index of a record is its row among them.
  const std::vector<VersionedFile>& kept_files() const noexcept { return kept_files_; }

  // These are the steps of ChunkReader. join() also numbers the records, and gives them their source.
  std::unique_ptr<Chunk> read(const std::stop_token& stop);
  static void split(Chunk& chunk);
  void join(Chunk& chunk);

  // If join() has met a fault that ends the input, its chunk has the records before the fault. The next join()
  // then throws, and so does check_for_fault().
  bool has_fault() const noexcept { return !fault_.empty(); }
  void check_for_fault() const;

  FormatSet& formats() noexcept { return formats_; }

  // Returns the fraction of the input that has been read, from 0 to 1, or a negative number if the size is unknown.
  // Relaxed: the number is only displayed, and publishes no other data.
  double progress() const noexcept { return progress_.load(std::memory_order_relaxed); }

  // Returns notes on what has been assumed since the last call, each with its file's name. Must not run beside join().
  std::vector<std::string> take_notes() noexcept { return std::exchange(notes_, {}); }

  // The same for what only the whole input shows.
  std::vector<std::string> last_notes() const;

 private:
  std::shared_ptr<ChunkReader> open(const std::string& path);
  void begin_file(std::size_t position);
  void add_columns(const std::vector<FileColumn>& found, const std::string& path);
  void note_absent_keys(const std::vector<std::string>& names);
  void add_note(const std::string& name, const std::string& note);
  void add_notes(ChunkReader& reader, const std::string& name);
  void note_progress() noexcept;

  const std::vector<std::string> paths_;
  const InputOptions options_;
  RecordLayout layout_;
  FormatSet formats_;
  std::vector<KnownColumn> columns_;
  std::map<std::string, std::size_t> column_positions_;
  std::map<std::u32string, std::pair<std::string, std::string>> first_spellings_;  // of a folded name, and its file
  std::size_t columns_in_files_ = 0;                                               // the sum over all files
  std::vector<VersionedFile> kept_files_;
  std::vector<double> shares_;  // of each file in the bytes of all; empty if some size is unknown

  // After the constructor, only read() uses these.
  std::shared_ptr<ParquetHelper> parquet_;  // null until a file needs it
  std::deque<InputSource> sources_;         // of the files that have been opened
  std::shared_ptr<ChunkReader> reader_;     // of the last of them, or null at the end
  bool has_other_format_ = false;           // than Parquet, among the files that have been opened
  double share_done_ = 0;
  std::atomic<double> progress_{-1};

  // And only join() these.
  std::uint64_t records_ = 0;
  std::string fault_;
  std::vector<std::string> notes_;
  std::set<std::string> given_notes_;
};

}  // namespace cellflow::detail
