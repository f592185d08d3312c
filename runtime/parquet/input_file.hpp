#pragma once

#include <arrow/record_batch.h>
#include <arrow/type_fwd.h>
#include <parquet/arrow/reader.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "runtime/records/file_version.hpp"

namespace cellflow::detail::parquet_helper {

using FileReader = parquet::arrow::FileReader;

// The columns are read in pieces, so that memory does not grow with the size of a row group.
parquet::ReaderProperties reader_properties();

std::unique_ptr<FileReader> open_reader(const std::string& path,
                                        const std::shared_ptr<parquet::FileMetaData>& metadata = nullptr);

std::shared_ptr<arrow::Schema> schema_of(FileReader& reader);

// Appends the numbers of the columns of Parquet that make up one field of the schema.
void add_leaves(const FileReader& reader, std::size_t field, std::vector<int>& leaves);

// Reads one row group in batches. They start small, and grow while they take no more than a few megabytes.
class GroupBatches {
 public:
  // `file` must outlive this object, and be used for nothing else meanwhile.
  GroupBatches(FileReader& file, int group, const std::vector<int>& leaves);

  // Returns null after the last. Throws std::exception, also if the group has fewer rows than it says.
  std::shared_ptr<arrow::RecordBatch> next();

 private:
  FileReader& file_;
  std::int64_t rows_left_;
  std::unique_ptr<arrow::RecordBatchReader> batches_;
};

void check_unchanged(const VersionedFile& file);

}  // namespace cellflow::detail::parquet_helper
