#pragma once

#include <arrow/record_batch.h>
#include <arrow/type_fwd.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/parquet/input_file.hpp"
#include "runtime/parquet/stored_chunk.hpp"
#include "runtime/records/file_version.hpp"

namespace cellflow::detail::parquet_helper {

// Columns that go from the input files to the output without passing through cellflow, which gives only the numbers of
// their rows. Those count through all the files, and never go down. Failures are thrown as std::exception.
//
// Threads: one at a time.
class KeptColumns {
 public:
  // Every file must have these columns, with the same types.
  KeptColumns(std::vector<VersionedFile> files, const std::vector<std::string>& names);

  // The columns as they are written.
  const arrow::FieldVector& fields() const noexcept { return fields_; }

  // Returns the columns for the first of these rows, and for as many more as are at hand.
  std::shared_ptr<arrow::RecordBatch> take(const arrow::Int64Array& rows);

  // Returns the row group that starts with this row, if its columns can go to the output as they are encoded.
  std::optional<InputGroup> group_to_copy(std::int64_t row);

  // Checks that no file has changed since cellflow began to read it.
  void check_files() const;

 private:
  void open_next_file();
  void go_to_group_of(std::int64_t row);
  void read_up_to(std::int64_t row);

  const std::vector<VersionedFile> files_;
  arrow::FieldVector fields_;
  std::shared_ptr<parquet::SchemaDescriptor> written_schema_;

  std::size_t next_file_ = 0;
  std::unique_ptr<FileReader> file_;
  std::vector<int> leaves_;
  bool is_laid_out_as_written_ = false;
  int next_group_ = 0;
  std::int64_t start_of_group_ = 0;
  std::int64_t end_of_group_ = 0;        // the number of the first row of the next group
  std::unique_ptr<GroupBatches> group_;  // null until a row of the group is taken
  std::shared_ptr<arrow::RecordBatch> batch_;
  std::int64_t end_of_batch_ = 0;
};

}  // namespace cellflow::detail::parquet_helper
