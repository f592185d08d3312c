#pragma once

#include <arrow/io/type_fwd.h>
#include <arrow/type_fwd.h>
#include <parquet/metadata.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "runtime/parquet/stored_chunk.hpp"

namespace cellflow::detail::parquet_helper {

struct StoredGroup {
  std::int64_t rows = 0;
  std::vector<StoredChunk> chunks;  // one for each column of Parquet
};

// Writes a Parquet file from chunks that are encoded already. Failures are thrown as std::exception.
//
// Threads: one at a time.
class FileAssembly {
 public:
  FileAssembly(const arrow::Schema& schema, std::shared_ptr<arrow::io::OutputStream> out);

  void add(const StoredGroup& group);
  void finish();

 private:
  void add_chunk(const StoredChunk& chunk, parquet::ColumnChunkMetaDataBuilder& metadata);

  const std::shared_ptr<parquet::SchemaDescriptor> schema_;
  const std::unique_ptr<parquet::FileMetaDataBuilder> metadata_;
  const std::shared_ptr<arrow::io::OutputStream> out_;
};

}  // namespace cellflow::detail::parquet_helper
