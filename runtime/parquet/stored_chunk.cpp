#include "runtime/parquet/stored_chunk.hpp"

#include <arrow/array.h>
#include <arrow/chunked_array.h>
#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>
#include <arrow/io/file.h>
#include <arrow/io/memory.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/schema.h>
#include <parquet/arrow/writer.h>
#include <parquet/column_page.h>
#include <parquet/column_reader.h>
#include <parquet/column_scanner.h>
#include <parquet/file_reader.h>

#include <algorithm>
#include <limits>
#include <stdexcept>
#include <utility>

#include "runtime/parquet/answers.hpp"
#include "runtime/parquet/input_file.hpp"

namespace cellflow::detail::parquet_helper {
namespace {

constexpr arrow::Compression::type compression = arrow::Compression::SNAPPY;

// Judges by the start of the group. A dictionary of such numbers would take time, and save no room.
bool has_mostly_distinct_numbers(const arrow::RecordBatchVector& group, int column) {
  constexpr std::int64_t sample_size = 16'384;
  arrow::ArrayVector sample;
  std::int64_t size = 0;
  for (auto batch = group.begin(); batch != group.end() && size < sample_size; ++batch) {
    sample.push_back((*batch)->column(column)->Slice(0, sample_size - size));
    size += sample.back()->length();
  }
  if (size < sample_size || !arrow::is_primitive(sample[0]->type_id())) return false;
  return 4 * checked(arrow::compute::Unique(checked(arrow::ChunkedArray::Make(sample))))->length() > 3 * size;
}

// Leaves the pages uncounted.
StoredChunk chunk_at(std::shared_ptr<arrow::io::RandomAccessFile> file, const parquet::ColumnChunkMetaData& column) {
  StoredChunk chunk;
  chunk.file = std::move(file);
  chunk.start = column.data_page_offset();
  // Some writers give an offset of 0 for a dictionary that is not there.
  if (column.has_dictionary_page() && column.dictionary_page_offset() > 0)
    chunk.start = std::min(chunk.start, column.dictionary_page_offset());
  chunk.size = column.total_compressed_size();
  chunk.size_of_dictionary = column.data_page_offset() - chunk.start;
  chunk.uncompressed_size = column.total_uncompressed_size();
  chunk.values = column.num_values();
  if (column.is_stats_set()) chunk.statistics = *column.encoded_statistics();
  return chunk;
}

void count_pages(StoredChunk& chunk, const parquet::PageEncodingStats& pages) {
  const bool is_dictionary = pages.page_type == parquet::PageType::DICTIONARY_PAGE;
  (is_dictionary ? chunk.dictionary_pages : chunk.data_pages)[pages.encoding] += pages.count;
}

// Counts the pages that pass, since not every writer says how many it has written.
class CountingPageReader final : public parquet::PageReader {
 public:
  CountingPageReader(std::unique_ptr<parquet::PageReader> pages, StoredChunk& chunk) noexcept
      : pages_(std::move(pages)), chunk_(chunk) {}

  std::shared_ptr<parquet::Page> NextPage() override {
    std::shared_ptr<parquet::Page> page = pages_->NextPage();
    if (const auto* const dictionary = as<parquet::DictionaryPage>(page, parquet::PageType::DICTIONARY_PAGE))
      count_pages(chunk_, {page->type(), dictionary->encoding(), 1});
    for (const parquet::PageType::type type : {parquet::PageType::DATA_PAGE, parquet::PageType::DATA_PAGE_V2}) {
      if (const auto* const data = as<parquet::DataPage>(page, type)) count_pages(chunk_, {type, data->encoding(), 1});
    }
    return page;
  }

  void set_max_page_header_size(std::uint32_t size) override { pages_->set_max_page_header_size(size); }

 private:
  template <class Kind>
  static const Kind* as(const std::shared_ptr<parquet::Page>& page, parquet::PageType::type type) noexcept {
    return page && page->type() == type ? static_cast<const Kind*>(page.get()) : nullptr;
  }

  const std::unique_ptr<parquet::PageReader> pages_;
  StoredChunk& chunk_;
};

// Decodes every value, and returns the number of rows.
std::int64_t count_rows(parquet::ColumnReader& column) {
  constexpr std::int32_t at_once = 4096;
  std::vector<std::int16_t> definitions(at_once);
  std::vector<std::int16_t> repetitions(at_once);   // A row starts at each 0.
  std::vector<parquet::ByteArray> values(at_once);  // No type takes more room.
  std::int64_t rows = 0;
  while (column.HasNext()) {
    std::int64_t present = 0;
    const std::int64_t levels =
        parquet::ScanAllValues(at_once, definitions.data(), repetitions.data(),
                               reinterpret_cast<std::uint8_t*>(values.data()), &present, &column);
    if (levels == 0) break;
    rows += std::count(repetitions.begin(), repetitions.begin() + levels, 0);
  }
  return rows;
}

}  // namespace

parquet::WriterProperties::Builder writer_properties() {
  parquet::WriterProperties::Builder properties;
  properties.compression(compression);
  properties.enable_store_decimal_as_integer();
  properties.dictionary_pagesize_limit(std::int64_t{256} * 1024);
  properties.max_row_group_length(std::numeric_limits<std::int64_t>::max());
  properties.disable_write_page_index();
  properties.set_size_statistics_level(parquet::SizeStatisticsLevel::None);
  return properties;
}

std::shared_ptr<parquet::SchemaDescriptor> parquet_schema_of(const arrow::Schema& schema) {
  std::shared_ptr<parquet::SchemaDescriptor> result;
  check(parquet::arrow::ToParquetSchema(&schema, *writer_properties().build(), &result));
  return result;
}

std::vector<StoredChunk> encoded_chunks(const arrow::RecordBatchVector& batches, bool in_parallel) {
  const arrow::Schema& schema = *batches.at(0)->schema();
  if (schema.num_fields() == 0) return {};
  parquet::WriterProperties::Builder properties = writer_properties();
  for (int column = 0; column < schema.num_fields(); ++column) {
    if (has_mostly_distinct_numbers(batches, column)) properties.disable_dictionary(schema.field(column)->name());
  }
  const std::shared_ptr<arrow::io::BufferOutputStream> bytes = checked(arrow::io::BufferOutputStream::Create());
  const std::unique_ptr<parquet::arrow::FileWriter> writer = checked(parquet::arrow::FileWriter::Open(
      schema, arrow::default_memory_pool(), bytes, properties.build(),
      parquet::ArrowWriterProperties::Builder().set_use_threads(in_parallel)->build()));
  check(writer->NewBufferedRowGroup());
  for (const std::shared_ptr<arrow::RecordBatch>& batch : batches) check(writer->WriteRecordBatch(*batch));
  check(writer->Close());

  const auto file = std::make_shared<arrow::io::BufferReader>(checked(bytes->Finish()));
  const std::shared_ptr<parquet::FileMetaData> metadata = parquet::ReadMetaData(file);
  const std::unique_ptr<parquet::RowGroupMetaData> group = metadata->RowGroup(0);
  std::vector<StoredChunk> chunks;
  for (int leaf = 0; leaf < group->num_columns(); ++leaf) {
    const std::unique_ptr<parquet::ColumnChunkMetaData> column = group->ColumnChunk(leaf);
    chunks.push_back(chunk_at(file, *column));
    for (const parquet::PageEncodingStats& pages : column->encoding_stats()) count_pages(chunks.back(), pages);
  }
  return chunks;
}

bool has_usual_pages(const InputGroup& input) {
  const auto is_usual = [](parquet::Encoding::type encoding) {
    using enum parquet::Encoding::type;
    return encoding == PLAIN || encoding == PLAIN_DICTIONARY || encoding == RLE_DICTIONARY || encoding == RLE ||
           encoding == BIT_PACKED;
  };
  // Readers know that this writer's sizes are wrong, and would not know it of a copy.
  if (input.metadata->writer_version().VersionLt(parquet::ApplicationVersion::PARQUET_816_FIXED_VERSION()))
    return false;
  const std::unique_ptr<parquet::RowGroupMetaData> group = input.metadata->RowGroup(input.group);
  return std::ranges::all_of(input.leaves, [&](int leaf) {
    const std::unique_ptr<parquet::ColumnChunkMetaData> column = group->ColumnChunk(leaf);
    return column->compression() == compression && std::ranges::all_of(column->encodings(), is_usual);
  });
}

std::vector<StoredChunk> checked_chunks(const InputGroup& input) try {
  const std::shared_ptr<arrow::io::ReadableFile> file = checked(arrow::io::ReadableFile::Open(input.path));
  const std::unique_ptr<parquet::ParquetFileReader> reader =
      parquet::ParquetFileReader::Open(file, reader_properties(), input.metadata);
  const std::shared_ptr<parquet::RowGroupReader> group = reader->RowGroup(input.group);
  std::vector<StoredChunk> chunks;
  for (const int leaf : input.leaves) {
    StoredChunk chunk = chunk_at(file, *group->metadata()->ColumnChunk(leaf));
    const std::shared_ptr<parquet::ColumnReader> column =
        parquet::ColumnReader::Make(input.metadata->schema()->Column(leaf),
                                    std::make_unique<CountingPageReader>(group->GetColumnPageReader(leaf), chunk));
    if (count_rows(*column) != group->metadata()->num_rows())
      throw std::runtime_error("a row group does not have the rows that it says");
    chunks.push_back(std::move(chunk));
  }
  return chunks;
} catch (const std::exception& error) {
  throw std::runtime_error(input.path + ": " + error.what());
}

}  // namespace cellflow::detail::parquet_helper
