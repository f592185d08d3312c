#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/batch/batch_options.hpp"
#include "runtime/records/column_types.hpp"
#include "runtime/records/output_file.hpp"
#include "runtime/records/parquet_writer.hpp"

namespace cellflow::detail {

// Returns the format that a file's name stands for. Throws Error if the name promises what would not be written.
// `chosen` is the format that the user has asked for, if any.
OutputFormat format_for_name(const std::string& name, std::optional<OutputFormat> chosen = std::nullopt);

// A file that takes rows as RowWriter makes them. Small pieces are gathered before they are written. Failures are
// thrown as OutputError.
//
// Threads: one at a time.
class RowFile {
 public:
  using Observer = std::function<void(std::string_view text)>;

  // Only Parquet needs `columns`, which are the types before any row.
  RowFile(const std::string& path, OutputFormat format, std::string header, std::vector<ColumnType> columns,
          std::size_t threads, Observer observer);

  // May change `rows`.
  void add(std::string& rows, const std::stop_token& stop);
  void flush(const std::stop_token& stop);

  // The types of Parquet's columns. The caller must make them fit each row that it adds.
  RowTypes& types() noexcept { return types_; }
  bool is_parquet() const noexcept { return parquet_.has_value(); }

  // See OutputFile.
  void complete();
  void commit() { file_.commit(); }

 private:
  void write(std::string_view text, const std::stop_token& stop);

  template <class Action>
  void with_name_in_errors(Action action);

  OutputFile file_;
  const bool is_array_;
  const Observer observer_;
  RowTypes types_;
  std::optional<ParquetWriter> parquet_;
  std::string gathered_;
  bool has_rows_ = false;
};

}  // namespace cellflow::detail
