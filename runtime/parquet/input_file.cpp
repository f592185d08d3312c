#include "runtime/parquet/input_file.hpp"

#include <arrow/io/file.h>
#include <arrow/type.h>
#include <parquet/arrow/schema.h>
#include <parquet/file_reader.h>

#include <stdexcept>

#include "runtime/parquet/answers.hpp"

namespace cellflow::detail::parquet_helper {
namespace {

void add_leaves_of(const parquet::arrow::SchemaField& field, std::vector<int>& leaves) {
  if (field.is_leaf()) leaves.push_back(field.column_index);
  for (const parquet::arrow::SchemaField& child : field.children) add_leaves_of(child, leaves);
}

}  // namespace

std::unique_ptr<FileReader> open_reader(const std::string& path,
                                        const std::shared_ptr<parquet::FileMetaData>& metadata) {
  parquet::ReaderProperties properties;
  properties.enable_buffered_stream();
  properties.set_buffer_size(std::int64_t{256} * 1024);
  properties.set_page_checksum_verification(true);
  parquet::ArrowReaderProperties arrow_properties(/*use_threads=*/false);
  arrow_properties.set_batch_size(8192);
  arrow_properties.set_pre_buffer(false);
  arrow_properties.set_arrow_extensions_enabled(true);
  arrow_properties.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);  // Nanoseconds would overflow after 2262.
  parquet::arrow::FileReaderBuilder builder;
  check(builder.Open(checked(arrow::io::ReadableFile::Open(path)), properties, metadata));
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

void check_unchanged(const VersionedFile& file) {
  if (version_of_file(file.path) != file.version)
    throw std::runtime_error(file.path + " has changed while it was being read");
}

}  // namespace cellflow::detail::parquet_helper
