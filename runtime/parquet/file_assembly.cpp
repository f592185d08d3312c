#include "runtime/parquet/file_assembly.hpp"

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <parquet/file_writer.h>

#include <algorithm>
#include <stdexcept>
#include <string_view>
#include <utility>

#include "runtime/parquet/answers.hpp"

namespace cellflow::detail::parquet_helper {

FileAssembly::FileAssembly(const arrow::Schema& schema, std::shared_ptr<arrow::io::OutputStream> out)
    : schema_(parquet_schema_of(schema)),
      metadata_(parquet::FileMetaDataBuilder::Make(schema_.get(), writer_properties().build())),
      out_(std::move(out)) {
  check(out_->Write(std::string_view("PAR1")));
}

void FileAssembly::add_chunk(const StoredChunk& chunk, parquet::ColumnChunkMetaDataBuilder& metadata) {
  constexpr std::int64_t piece_size = std::int64_t{256} * 1024;
  const std::int64_t start = checked(out_->Tell());
  for (std::int64_t done = 0; done < chunk.size; done += piece_size) {
    const std::int64_t size = std::min(piece_size, chunk.size - done);
    const std::shared_ptr<arrow::Buffer> piece = checked(chunk.file->ReadAt(chunk.start + done, size));
    if (piece->size() != size) throw std::runtime_error("an input file is cut short");
    check(out_->Write(piece));
  }
  if (std::optional<parquet::EncodedStatistics> statistics = chunk.statistics) {
    statistics->set_is_signed(metadata.descr()->sort_order() == parquet::SortOrder::SIGNED);
    metadata.SetStatistics(*statistics);
  }
  const std::int64_t dictionary_offset = chunk.size_of_dictionary > 0 ? start : 0;
  metadata.Finish(chunk.values, dictionary_offset, /*index_page_offset=*/-1, start + chunk.size_of_dictionary,
                  chunk.size, chunk.uncompressed_size, !chunk.dictionary_pages.empty(), /*dictionary_fallback=*/false,
                  chunk.dictionary_pages, chunk.data_pages);
}

void FileAssembly::add(const StoredGroup& group) {
  parquet::RowGroupMetaDataBuilder& metadata = *metadata_->AppendRowGroup();
  metadata.set_num_rows(group.rows);
  std::int64_t uncompressed_size = 0;
  for (const StoredChunk& chunk : group.chunks) {
    add_chunk(chunk, *metadata.NextColumnChunk());
    uncompressed_size += chunk.uncompressed_size;
  }
  metadata.Finish(uncompressed_size);
}

void FileAssembly::finish() {
  parquet::WriteFileMetaData(*metadata_->Finish(), out_.get());
  check(out_->Close());
}

}  // namespace cellflow::detail::parquet_helper
