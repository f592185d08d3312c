#include "runtime/records/parquet_writer.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <string>

namespace cellflow::detail {
namespace {

Descriptor unnamed_file_in(const std::filesystem::path& folder) {
  std::string name = folder / ".cellflow-rows-XXXXXX";
  Descriptor file(mkostemp(name.data(), O_CLOEXEC), "cannot make a temporary file in " + folder.string());
  unlink(name.c_str());
  return file;
}

}  // namespace

ParquetWriter::ParquetWriter(OutputFile& file, std::size_t threads)
    : file_(file), threads_(threads), waiting_rows_(unnamed_file_in(file.scratch_folder())), helper_(&waiting_rows_) {}

void ParquetWriter::end_group() {
  if (rows_in_group_ != 0) group_sizes_.emplace_back(bytes_in_group_);
  rows_in_group_ = 0;
  bytes_in_group_ = 0;
}

// Where a group ends depends only on the rows, so the file is the same however they were divided among threads.
void ParquetWriter::add(std::string_view rows) {
  constexpr std::uint64_t most_rows_in_group = std::uint64_t{128} * 1024;
  constexpr std::uint64_t most_bytes_in_group = std::uint64_t{32} << 20U;
  for (PackedReader reader(rows); !reader.rest().empty();) {
    bytes_in_group_ += sizeof(std::uint32_t) + reader.row().size();
    ++rows_in_group_;
    if (rows_in_group_ == most_rows_in_group || bytes_in_group_ >= most_bytes_in_group) end_group();
  }
  while (!rows.empty()) {
    const ssize_t written = write(waiting_rows_.number(), rows.data(), rows.size());
    if (written < 0 && errno != EINTR) throw_system_error("cannot write its temporary file", errno);
    if (written > 0) rows.remove_prefix(static_cast<std::size_t>(written));
  }
}

void ParquetWriter::finish(const RowTypes& types) {
  end_group();
  List request{"write", threads_, group_sizes_, types.columns().size()};
  for (const ColumnType& column : types.columns()) column.describe(request);
  helper_.ask(request);
  for (std::string piece; helper_.receive(piece, {});) file_.write(piece, {});
}

}  // namespace cellflow::detail
