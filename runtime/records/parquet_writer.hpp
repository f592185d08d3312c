#pragma once

#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "runtime/records/column_types.hpp"
#include "runtime/records/descriptor.hpp"
#include "runtime/records/output_file.hpp"
#include "runtime/records/parquet_helper.hpp"

namespace cellflow::detail {

// Writes rows of packed values as Parquet. The types of the columns are known only after the last row, so until then
// the rows wait in a temporary file. Failures are thrown as Error.
//
// Threads: one at a time.
class ParquetWriter {
 public:
  // `file` must outlive the writer.
  ParquetWriter(OutputFile& file, std::size_t threads);

  // `rows` holds whole rows.
  void add(std::string_view rows);
  void finish(const RowTypes& types);

 private:
  void end_group();

  OutputFile& file_;
  const std::size_t threads_;
  const Descriptor waiting_rows_;
  ParquetHelper helper_;
  List group_sizes_;  // in bytes
  std::uint64_t rows_in_group_ = 0;
  std::uint64_t bytes_in_group_ = 0;
};

}  // namespace cellflow::detail
