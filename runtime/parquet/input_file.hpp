#pragma once

#include <arrow/type_fwd.h>
#include <parquet/arrow/reader.h>

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "runtime/records/file_version.hpp"

namespace cellflow::detail::parquet_helper {

using FileReader = parquet::arrow::FileReader;

// The columns are read in pieces, so that memory does not grow with the size of a row group.
std::unique_ptr<FileReader> open_reader(const std::string& path,
                                        const std::shared_ptr<parquet::FileMetaData>& metadata = nullptr);

std::shared_ptr<arrow::Schema> schema_of(FileReader& reader);

// Appends the numbers of the columns of Parquet that make up one field of the schema.
void add_leaves(const FileReader& reader, std::size_t field, std::vector<int>& leaves);

void check_unchanged(const VersionedFile& file);

}  // namespace cellflow::detail::parquet_helper
