#pragma once

#include <cellflow/detail/tile.hpp>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/batch/batch_options.hpp"
#include "runtime/graph/tile_data.hpp"
#include "runtime/records/output_text.hpp"
#include "runtime/workflow/data_spec.hpp"

namespace cellflow::detail {

// Writes rows in one format. A row is begin(), add_record() if the rows keep all, add() for each output, and end().
// The functions throw Error for what the format cannot hold.
//
// A row of JSON Lines or CSV ends with a line feed. One of a JSON array starts with a comma and a line feed. One of
// Parquet is as PackedReader::row() takes it, and one that goes into totals is only its packed values.
//
// Threads: any number, once keep_columns() has been called.
class RowWriter {
 public:
  // Rows of CSV are followed by one of these for each cell that was guarded. No row ends with one.
  static constexpr char guard_mark = '\r';

  RowWriter(OutputFormat format, bool raw_csv, std::vector<std::string> outputs);

  // Makes the writer of the rows that go into these totals, which must outlive it.
  RowWriter(const TotalsSpec& totals, std::vector<std::string> outputs);

  // Says which columns records have. Only a format with fixed columns needs that.
  void keep_columns(const std::vector<std::string>& names);
  bool has_fixed_columns() const noexcept { return layout_ == Layout::csv || layout_ == Layout::parquet; }

  // From now on, a row of Parquet has none of the kept columns. It starts with an int instead, which tells the helper
  // from which row of the input to copy them.
  void leave_kept_columns() noexcept { leaves_kept_columns_ = true; }
  bool leaves_kept_columns() const noexcept { return leaves_kept_columns_; }

  // Sets that int in each of these rows, which were written before the index of their record was known.
  static void number_rows(std::span<char> rows, std::uint64_t record);

  // Returns the kept columns, and then the outputs.
  std::vector<std::string> columns() const;
  std::string header() const;

  // Returns where the row starts, for end().
  std::size_t begin(OutputText& text) const;
  void add_record(OutputText& text, const Datum& record) const;
  void add(OutputText& text, std::size_t output, const Datum& value) const;
  void end(OutputText& text, std::size_t start) const;

  // Does all of that for one row of some columns, none of which has a mark there.
  void write(OutputText& text, const Column* record, std::span<const Column> outputs, std::size_t row) const;

  // Writes one row of values, for rows that do not keep all.
  void write(OutputText& text, const List& outputs) const;

  // Is called after the last row of a record.
  static void end_record(OutputText& text);

  // Returns the object in one row of JSON.
  static std::string_view object_in_row(std::string_view row) noexcept;
  void write_object(OutputText& text, std::string_view object) const;

  bool is_json() const noexcept { return layout_ == Layout::json_lines || layout_ == Layout::json_array; }

 private:
  enum class Layout : std::uint8_t { json_lines, json_array, csv, parquet, totals };

  // A column of the records, and whether it is written. An output takes the place of one with its name.
  struct RecordColumn {
    std::string name;
    bool is_written;
  };

  void add_cell(OutputText& text, std::size_t column, const Datum& value) const;
  void add_fixed_columns(OutputText& text, const MapEntries& record) const;
  void check_fits_total(std::size_t output, const Datum& value) const;
  bool is_output(std::string_view name) const noexcept;

  Layout layout_;
  CsvStyle style_{};
  const TotalsSpec* totals_ = nullptr;
  std::vector<std::string> outputs_;
  std::vector<std::string> json_keys_;  // the JSON before each output's value, as in ,"name":
  std::vector<RecordColumn> record_columns_;
  Map record_positions_;  // of each name in record_columns_
  std::size_t kept_count_ = 0;
  bool leaves_kept_columns_ = false;
};

}  // namespace cellflow::detail
