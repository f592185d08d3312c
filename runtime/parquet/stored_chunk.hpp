#pragma once

#include <arrow/io/type_fwd.h>
#include <arrow/type_fwd.h>
#include <parquet/metadata.h>
#include <parquet/statistics.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace cellflow::detail::parquet_helper {

// One column of one row group, as the encoded and compressed pages that some Parquet file holds.
struct StoredChunk {
  std::shared_ptr<arrow::io::RandomAccessFile> file;
  std::int64_t start = 0;
  std::int64_t size = 0;
  std::int64_t size_of_dictionary = 0;  // The dictionary, if there is one, comes before the data.
  std::int64_t uncompressed_size = 0;
  std::int64_t values = 0;
  std::optional<parquet::EncodedStatistics> statistics;
  std::map<parquet::Encoding::type, std::int32_t> dictionary_pages;  // how many there are in each encoding
  std::map<parquet::Encoding::type, std::int32_t> data_pages;
};

// Some columns of a row group of an input file. `leaves` are numbers of columns of Parquet.
struct InputGroup {
  std::string path;
  std::shared_ptr<parquet::FileMetaData> metadata;
  int group = 0;
  std::vector<int> leaves;

  std::int64_t rows() const { return metadata->RowGroup(group)->num_rows(); }
};

// Returns the schema of the file that has these columns.
std::shared_ptr<parquet::SchemaDescriptor> parquet_schema_of(const arrow::Schema& schema);

// Returns how every file is written, but for the choice of dictionaries.
parquet::WriterProperties::Builder writer_properties();

// Encodes the batches, which have one schema, in memory. With `in_parallel`, Arrow's threads share the columns.
std::vector<StoredChunk> encoded_chunks(const arrow::RecordBatchVector& batches, bool in_parallel);

// Tells whether the pages of these columns are of a kind that encoded_chunks() makes too.
bool has_usual_pages(const InputGroup& input);

// Decodes the columns, so that damage is not passed on, and returns where they lie. Throws std::exception.
std::vector<StoredChunk> checked_chunks(const InputGroup& input);

}  // namespace cellflow::detail::parquet_helper
