#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "runtime/records/chunk_reader.hpp"
#include "runtime/records/parquet_helper.hpp"
#include "runtime/records/record_layout.hpp"

namespace cellflow::detail {

// Whether the options or the file's first bytes say that it is Parquet.
bool is_parquet(const std::string& path, const InputOptions& options);

// Makes a reader of the columns that `layout` uses. From its first read() to its last, nothing else may use the helper.
// Throws Error.
std::shared_ptr<ChunkReader> open_parquet(const std::string& path, std::shared_ptr<ParquetHelper> helper,
                                          std::size_t threads, const RecordLayout& layout);

}  // namespace cellflow::detail
