#include "runtime/parquet/input_file.hpp"

#include <arrow/io/file.h>
#include <arrow/type.h>
#include <arrow/util/byte_size.h>
#include <parquet/arrow/schema.h>
#include <parquet/file_reader.h>

#include <algorithm>
#include <stdexcept>

#include "runtime/parquet/answers.hpp"

namespace cellflow::detail::parquet_helper {
namespace {

constexpr std::int64_t most_rows_in_batch = 8192;

void add_leaves_of(const parquet::arrow::SchemaField& field, std::vector<int>& leaves) {
  if (field.is_leaf()) leaves.push_back(field.column_index);
  for (const parquet::arrow::SchemaField& child : field.children) add_leaves_of(child, leaves);
}

}  // namespace

parquet::ReaderProperties reader_properties() {
  parquet::ReaderProperties properties;
  properties.enable_buffered_stream();
  properties.set_buffer_size(std::int64_t{256} * 1024);
  properties.set_page_checksum_verification(true);
  return properties;
}

std::unique_ptr<FileReader> open_reader(const std::string& path,
                                        const std::shared_ptr<parquet::FileMetaData>& metadata) {
  parquet::ArrowReaderProperties arrow_properties(/*use_threads=*/false);
  arrow_properties.set_pre_buffer(false);
  arrow_properties.set_arrow_extensions_enabled(true);
  arrow_properties.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);  // Nanoseconds would overflow after 2262.
  parquet::arrow::FileReaderBuilder builder;
  check(builder.Open(checked(arrow::io::ReadableFile::Open(path)), reader_properties(), metadata));
  return checked(builder.properties(arrow_properties)->Build());
}

std::shared_ptr<arrow::Schema> schema_of(FileReader& reader) {
  std::shared_ptr<arrow::Schema> schema;
  check(reader.GetSchema(&schema));
  return schema;
}

void add_leaves(const FileReader& reader, std::size_t field, std::vector<int>& leaves) {
  add_leaves_of(reader.manifest().schema_fields.at(field), leaves);
}

GroupBatches::GroupBatches(FileReader& file, int group, const std::vector<int>& leaves)
    : file_(file), rows_left_(file.parquet_reader()->metadata()->RowGroup(group)->num_rows()) {
  constexpr std::int64_t first_rows = 16;
  file.set_batch_size(leaves.empty() ? most_rows_in_batch : first_rows);
  batches_ = checked(file.GetRecordBatchReader({group}, leaves));
}

std::shared_ptr<arrow::RecordBatch> GroupBatches::next() {
  constexpr std::int64_t wanted_bytes = std::int64_t{4} << 20U;
  std::shared_ptr<arrow::RecordBatch> batch = checked(batches_->Next());
  if (!batch && rows_left_ != 0) throw std::runtime_error("a row group is cut short");
  if (!batch) return nullptr;
  check(batch->Validate());
  const std::int64_t rows = batch->num_rows();
  rows_left_ -= rows;
  const std::int64_t fitting_rows = wanted_bytes * rows / (arrow::util::TotalBufferSize(*batch) + 1);
  file_.set_batch_size(std::clamp<std::int64_t>(std::min(fitting_rows, 8 * rows), 1, most_rows_in_batch));
  return batch;
}

void check_unchanged(const VersionedFile& file) {
  if (version_of_file(file.path) != file.version)
    throw std::runtime_error(file.path + " has changed while it was being read");
}

}  // namespace cellflow::detail::parquet_helper
