#include "runtime/parquet/kept_columns.hpp"

#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/compute/api_vector.h>
#include <arrow/type.h>
#include <arrow/util/byte_size.h>
#include <parquet/file_reader.h>

#include <algorithm>
#include <span>
#include <stdexcept>
#include <utility>

#include "runtime/parquet/answers.hpp"
#include "runtime/parquet/appenders.hpp"
#include "runtime/parquet/packers.hpp"

namespace cellflow::detail::parquet_helper {
namespace {

std::size_t position_of(const std::string& name, const arrow::Schema& schema) {
  const int position = schema.GetFieldIndex(name);
  if (position < 0) throw std::runtime_error("an input file has changed while it was being read");
  return static_cast<std::size_t>(position);
}

// A column whose type is written as another takes the way that it would have taken through cellflow.
std::shared_ptr<arrow::Array> with_type(const std::shared_ptr<arrow::DataType>& type,
                                        const std::shared_ptr<arrow::Array>& column) {
  if (column->type()->Equals(*type)) return column;
  PackedText text;
  const Packer pack = packer_of(column);
  for (std::int64_t row = 0; row < column->length(); ++row) pack(row, text);
  const std::string values = text.take();
  const std::unique_ptr<arrow::ArrayBuilder> builder = checked(arrow::MakeBuilder(type));
  const Appender append = appender_to(*builder);
  for (PackedReader reader(values); !reader.rest().empty();) append({&reader, 1});
  return checked(builder->Finish());
}

// One row may be wanted many times, and may have nearly all the bytes of its batch. Returns the rows that surely fit.
std::span<const std::int64_t> without_too_many_copies(std::span<const std::int64_t> rows, std::int64_t batch_bytes) {
  constexpr std::int64_t most_bytes = std::int64_t{32} << 20U;
  const auto most_copies = static_cast<std::size_t>(1 + (most_bytes / (batch_bytes + 1)));
  for (std::size_t i = most_copies; i < rows.size(); ++i) {
    if (rows[i] == rows[i - most_copies]) return rows.first(i);
  }
  return rows;
}

// Returns the rows' positions in a batch that starts with the row `first`, or null if they follow one another.
std::shared_ptr<arrow::Array> scattered_positions(std::span<const std::int64_t> rows, std::int64_t first) {
  const auto has_gap = [](std::int64_t row, std::int64_t next) { return next != row + 1; };
  if (std::ranges::adjacent_find(rows, has_gap) == rows.end()) return nullptr;
  arrow::Int64Builder positions;
  check(positions.Reserve(std::ssize(rows)));
  for (const std::int64_t row : rows) positions.UnsafeAppend(row - first);
  return checked(positions.Finish());
}

}  // namespace

KeptColumns::KeptColumns(std::vector<VersionedFile> files, const std::vector<std::string>& names)
    : files_(std::move(files)) {
  const std::shared_ptr<arrow::Schema> schema = schema_of(*open_reader(files_.at(0).path));
  for (const std::string& name : names)
    fields_.push_back(arrow::field(name, type_of_copy(schema->fields()[position_of(name, *schema)]->type())));
}

void KeptColumns::check_files() const { std::ranges::for_each(files_, check_unchanged); }

void KeptColumns::open_next_file() {
  const VersionedFile& next = files_.at(next_file_);
  check_unchanged(next);
  group_.reset();
  file_ = open_reader(next.path);
  ++next_file_;
  next_group_ = 0;
  leaves_.clear();
  const std::shared_ptr<arrow::Schema> schema = schema_of(*file_);
  for (const std::shared_ptr<arrow::Field>& field : fields_)
    add_leaves(*file_, position_of(field->name(), *schema), leaves_);
}

// A row group that has none of the rows is passed over.
void KeptColumns::read_up_to(std::int64_t row) {
  while (row >= end_of_group_) {
    while (!file_ || next_group_ == file_->num_row_groups()) open_next_file();
    end_of_batch_ = end_of_group_;
    end_of_group_ += file_->parquet_reader()->metadata()->RowGroup(next_group_)->num_rows();
    if (row < end_of_group_) group_ = std::make_unique<GroupBatches>(*file_, next_group_, leaves_);
    ++next_group_;
  }
  while (row >= end_of_batch_) {
    batch_ = group_->next();  // It is not null, since the group has the row.
    end_of_batch_ += batch_->num_rows();
  }
}

std::shared_ptr<arrow::RecordBatch> KeptColumns::take(const arrow::Int64Array& rows) {
  read_up_to(rows.Value(0));
  const std::int64_t first = end_of_batch_ - batch_->num_rows();
  std::span<const std::int64_t> wanted(rows.raw_values(), static_cast<std::size_t>(rows.length()));
  wanted = {wanted.begin(), std::ranges::lower_bound(wanted, end_of_batch_)};
  wanted = without_too_many_copies(wanted, arrow::util::TotalBufferSize(*batch_));
  const std::shared_ptr<arrow::Array> positions = scattered_positions(wanted, first);
  arrow::ArrayVector columns;
  for (const std::shared_ptr<arrow::Field>& field : fields_) {
    const std::shared_ptr<arrow::Array> all = batch_->GetColumnByName(field->name());
    const std::shared_ptr<arrow::Array> some =
        positions ? checked(arrow::compute::Take(*all, *positions)) : all->Slice(wanted[0] - first, std::ssize(wanted));
    columns.push_back(with_type(field->type(), some));
  }
  return arrow::RecordBatch::Make(arrow::schema(fields_), std::ssize(wanted), std::move(columns));
}

}  // namespace cellflow::detail::parquet_helper
