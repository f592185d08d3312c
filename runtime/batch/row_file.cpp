#include "runtime/batch/row_file.hpp"

#include <utility>

#include "runtime/records/compression.hpp"
#include "runtime/text/text_fields.hpp"

namespace cellflow::detail {

OutputFormat format_for_name(const std::string& name, std::optional<OutputFormat> chosen) {
  const std::string extension = format_extension(name);
  for (const char* other : {"zip", "xz", "bz2", "lz4", "7z"}) {
    if (extension == other)
      throw Error(name + " would not be compressed; name a .gz or .zst file, or pipe standard output");
  }
  for (const char* other : {"xlsx", "xls", "ods"}) {
    if (!chosen && extension == other)
      throw Error(name + " would hold JSON Lines; name a .jsonl, .json, .csv, .tsv or .parquet file");
  }
  if (chosen) return *chosen;
  if (extension == "csv") return OutputFormat::csv;
  if (extension == "tsv") return OutputFormat::tsv;
  if (extension == "parquet") return OutputFormat::parquet;
  return extension == "json" ? OutputFormat::json : OutputFormat::jsonl;
}

template <class Action>
void RowFile::with_name_in_errors(Action action) {
  try {
    action();
  } catch (const OutputError&) {
    throw;
  } catch (const Error& error) {
    throw OutputError(file_.name() + ": " + error.what());
  }
}

RowFile::RowFile(const std::string& path, OutputFormat format, std::string header, std::vector<ColumnType> columns,
                 std::size_t threads, Observer observer)
    : file_(path),
      is_array_(format == OutputFormat::json),
      observer_(std::move(observer)),
      types_(std::move(columns)),
      gathered_(std::move(header)) {
  if (format != OutputFormat::parquet) return;
  if (Compressor::for_name(path))
    throw Error(path + " could not be read; Parquet is compressed inside, so name a .parquet file");
  if (types_.columns().empty()) throw Error(file_.name() + " would have no column, and Parquet needs one");
  with_name_in_errors([&] { parquet_.emplace(file_, threads); });
}

void RowFile::write(std::string_view text, const std::stop_token& stop) {
  if (parquet_) {
    with_name_in_errors([&] { parquet_->add(text); });
  } else {
    file_.write(text, stop);
  }
  if (observer_) observer_(text);
}

void RowFile::add(std::string& rows, const std::stop_token& stop) {
  // Below this size, copying costs less than a system call.
  constexpr std::size_t least_written_at_once = std::size_t{16} * 1024;
  if (rows.empty()) return;
  if (is_array_ && !has_rows_) rows[0] = '[';
  has_rows_ = true;
  if (rows.size() >= least_written_at_once) {
    flush(stop);
    write(rows, stop);
    return;
  }
  gathered_ += rows;
  if (gathered_.size() >= 4 * least_written_at_once) flush(stop);
}

void RowFile::flush(const std::stop_token& stop) {
  if (gathered_.empty()) return;
  write(gathered_, stop);
  gathered_.clear();
}

void RowFile::complete() {
  if (is_array_) gathered_ += has_rows_ ? "\n]\n" : "[]\n";
  flush({});
  if (parquet_) with_name_in_errors([&] { parquet_->finish(types_); });
  file_.complete();
}

}  // namespace cellflow::detail
