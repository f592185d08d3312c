#include "runtime/parquet/kept_columns.hpp"

#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/compute/api_vector.h>
#include <arrow/type.h>
#include <arrow/util/byte_size.h>
#include <parquet/file_reader.h>
#include <parquet/schema.h>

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
  for (PackedReader reader(values); !reader.rest().empty();) append_one(append, reader);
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

// Some writers say that a plain int is a signed one of its width, and some leave that unsaid.
bool is_plain_number(const parquet::LogicalType& type) {
  return type.is_none() || type.Equals(*parquet::LogicalType::Int(32, true)) ||
         type.Equals(*parquet::LogicalType::Int(64, true));
}

// Tells whether the same pages mean the same values under both nodes.
bool have_same_layout(const parquet::schema::Node& left, const parquet::schema::Node& right) {
  if (left.node_type() != right.node_type() || left.repetition() != right.repetition() || left.name() != right.name())
    return false;
  const bool are_plain = is_plain_number(*left.logical_type()) && is_plain_number(*right.logical_type());
  if (!are_plain && !left.logical_type()->Equals(*right.logical_type())) return false;
  if (left.is_primitive()) {
    const auto& left_leaf = static_cast<const parquet::schema::PrimitiveNode&>(left);
    const auto& right_leaf = static_cast<const parquet::schema::PrimitiveNode&>(right);
    const bool has_length = left_leaf.physical_type() == parquet::Type::FIXED_LEN_BYTE_ARRAY;
    return left_leaf.physical_type() == right_leaf.physical_type() &&
           (!has_length || left_leaf.type_length() == right_leaf.type_length());
  }
  const auto& left_group = static_cast<const parquet::schema::GroupNode&>(left);
  const auto& right_group = static_cast<const parquet::schema::GroupNode&>(right);
  bool is_same = left_group.field_count() == right_group.field_count();
  for (int i = 0; is_same && i < left_group.field_count(); ++i)
    is_same = have_same_layout(*left_group.field(i), *right_group.field(i));
  return is_same;
}

}  // namespace

KeptColumns::KeptColumns(std::vector<VersionedFile> files, const std::vector<std::string>& names)
    : files_(std::move(files)) {
  const std::shared_ptr<arrow::Schema> schema = schema_of(*open_reader(files_.at(0).path));
  for (const std::string& name : names)
    fields_.push_back(arrow::field(name, type_of_copy(schema->fields()[position_of(name, *schema)]->type())));
  written_schema_ = parquet_schema_of(arrow::Schema(fields_));
}

void KeptColumns::check_files() const { std::ranges::for_each(files_, check_unchanged); }

void KeptColumns::open_next_file() {
  const VersionedFile& next = files_.at(next_file_);
  check_unchanged(next);
  file_ = open_reader(next.path);
  ++next_file_;
  next_group_ = 0;
  leaves_.clear();
  const std::shared_ptr<arrow::Schema> schema = schema_of(*file_);
  const parquet::schema::GroupNode& stored = *file_->parquet_reader()->metadata()->schema()->group_node();
  is_laid_out_as_written_ = true;
  for (int i = 0; i < std::ssize(fields_); ++i) {
    const parquet::schema::Node& written = *written_schema_->group_node()->field(i);
    const std::size_t position = position_of(written.name(), *schema);
    add_leaves(*file_, position, leaves_);
    if (!have_same_layout(*stored.field(static_cast<int>(position)), written)) is_laid_out_as_written_ = false;
  }
}

// A row group that has none of the rows is passed over.
void KeptColumns::go_to_group_of(std::int64_t row) {
  while (row >= end_of_group_) {
    group_.reset();
    while (!file_ || next_group_ == file_->num_row_groups()) open_next_file();
    start_of_group_ = end_of_group_;
    end_of_batch_ = end_of_group_;
    end_of_group_ += file_->parquet_reader()->metadata()->RowGroup(next_group_)->num_rows();
    ++next_group_;
  }
}

// Small groups are better joined, and the other columns of a very large one would have to be held all at once.
std::optional<InputGroup> KeptColumns::group_to_copy(std::int64_t row) {
  constexpr std::int64_t fewest_rows = 8192;
  constexpr std::int64_t most_rows = std::int64_t{2} << 20U;
  go_to_group_of(row);
  const std::int64_t rows = end_of_group_ - start_of_group_;
  if (row != start_of_group_ || !is_laid_out_as_written_ || rows < fewest_rows || rows > most_rows) return std::nullopt;
  InputGroup group{.path = files_[next_file_ - 1].path,
                   .metadata = file_->parquet_reader()->metadata(),
                   .group = next_group_ - 1,
                   .leaves = leaves_};
  if (!has_usual_pages(group)) return std::nullopt;
  return group;
}

void KeptColumns::read_up_to(std::int64_t row) {
  go_to_group_of(row);
  if (!group_) group_ = std::make_unique<GroupBatches>(*file_, next_group_ - 1, leaves_);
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
