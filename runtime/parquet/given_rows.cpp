#include "runtime/parquet/given_rows.hpp"

#include <arrow/array.h>
#include <arrow/buffer.h>
#include <arrow/builder.h>
#include <arrow/io/interfaces.h>
#include <arrow/util/byte_size.h>

#include <algorithm>
#include <span>
#include <string_view>
#include <utility>

#include "runtime/parquet/answers.hpp"
#include "runtime/parquet/appenders.hpp"

namespace cellflow::detail::parquet_helper {
namespace {

std::shared_ptr<arrow::RecordBatch> batch_of(std::string_view rows, const std::shared_ptr<arrow::Schema>& schema) {
  std::int64_t count = 0;
  for (PackedReader reader(rows); !reader.rest().empty(); reader.row()) ++count;
  std::vector<std::unique_ptr<arrow::ArrayBuilder>> builders;
  std::vector<Appender> appenders;
  for (const std::shared_ptr<arrow::Field>& field : schema->fields()) {
    builders.push_back(checked(arrow::MakeBuilder(field->type())));
    check(builders.back()->Reserve(count));
    appenders.push_back(appender_to(*builders.back()));
  }
  constexpr std::size_t rows_at_once = 256;
  std::vector<PackedReader> cells;
  for (PackedReader reader(rows); !reader.rest().empty(); cells.clear()) {
    while (cells.size() < rows_at_once && !reader.rest().empty()) cells.emplace_back(reader.row());
    for (const Appender& append : appenders) append(cells);
  }
  arrow::ArrayVector columns;
  for (const std::unique_ptr<arrow::ArrayBuilder>& builder : builders) columns.push_back(checked(builder->Finish()));
  return arrow::RecordBatch::Make(schema, count, std::move(columns));
}

}  // namespace

GivenRows::GivenRows(std::shared_ptr<arrow::io::RandomAccessFile> file, std::vector<std::int64_t> sizes,
                     std::shared_ptr<arrow::Schema> schema, std::size_t threads)
    : file_(std::move(file)), sizes_(std::move(sizes)), schema_(std::move(schema)), threads_(threads) {}

// Returns false after the last batch.
bool GivenRows::make_one_ready() {
  constexpr std::size_t most_batches_ahead = 4;
  for (; started_ < sizes_.size() && building_.size() < std::min(threads_, most_batches_ahead); ++started_) {
    const auto build = [this, offset = offset_, size = sizes_[started_]] {
      return batch_of(std::string_view(*checked(file_->ReadAt(offset, size))), schema_);
    };
    building_.push_back(std::async(launch_for(threads_), build));
    offset_ += sizes_[started_];
  }
  if (building_.empty()) return false;
  ready_.push_back(building_.front().get());
  building_.pop_front();
  return true;
}

std::shared_ptr<arrow::RecordBatch> GivenRows::front() {
  return !ready_.empty() || make_one_ready() ? ready_.front() : nullptr;
}

bool GivenRows::has_consecutive_numbers(std::int64_t count) {
  constexpr std::int64_t most_bytes = std::int64_t{64} << 20U;
  std::int64_t next = static_cast<const arrow::Int64Array&>(*front()->column(0)).Value(0);
  const std::int64_t end = next + count;
  std::int64_t bytes = 0;
  for (std::size_t i = 0; next != end; ++i) {
    if (bytes > most_bytes || (i == ready_.size() && !make_one_ready())) return false;
    const auto& numbers = static_cast<const arrow::Int64Array&>(*ready_[i]->column(0));
    for (std::int64_t row = 0; row < numbers.length() && next != end; ++row) {
      if (numbers.Value(row) != next) return false;
      ++next;
    }
    bytes += checked(arrow::util::ReferencedBufferSize(*ready_[i]));
  }
  return true;
}

arrow::RecordBatchVector GivenRows::take(std::int64_t count) {
  arrow::RecordBatchVector taken;
  while (count > 0) {
    taken.push_back(ready_.front()->Slice(0, count));
    count -= taken.back()->num_rows();
    ready_.front() = ready_.front()->Slice(taken.back()->num_rows());
    if (ready_.front()->num_rows() == 0) ready_.pop_front();
  }
  return taken;
}

}  // namespace cellflow::detail::parquet_helper
