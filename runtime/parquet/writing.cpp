#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/chunked_array.h>
#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>
#include <arrow/io/buffered.h>
#include <arrow/io/file.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/byte_size.h>
#include <arrow/util/thread_pool.h>
#include <parquet/arrow/writer.h>
#include <parquet/properties.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <future>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "runtime/parquet/answers.hpp"
#include "runtime/parquet/appenders.hpp"
#include "runtime/parquet/input_file.hpp"
#include "runtime/parquet/kept_columns.hpp"
#include "runtime/parquet/requests.hpp"

namespace cellflow::detail::parquet_helper {
namespace {

// Sends what is written as the data of the answer.
class AnswerStream final : public arrow::io::OutputStream {
 public:
  using arrow::io::OutputStream::Write;

  arrow::Status Write(const void* data, std::int64_t size) override {
    send(HelperMessage::Kind::data, {static_cast<const char*>(data), static_cast<std::size_t>(size)});
    position_ += size;
    return arrow::Status::OK();
  }

  arrow::Result<std::int64_t> Tell() const override { return position_; }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

 private:
  std::int64_t position_ = 0;
};

// Reads the columns of a request.
class ColumnReading {
 public:
  explicit ColumnReading(PackedReader& request) noexcept : request_(request) {}

  arrow::FieldVector take_fields() {
    arrow::FieldVector fields;
    for (std::uint64_t left = request_.next().bits; left > 0; --left) {
      const std::string name(request_.next().text);
      fields.push_back(arrow::field(name, take_type(name)));
    }
    return fields;
  }

  // Is set if the first column has the numbers of rows.
  std::optional<KeptColumns>& kept() noexcept { return kept_; }

 private:
  void take_kept_columns() {
    std::vector<VersionedFile> files(request_.next().size);
    for (VersionedFile& file : files) {
      request_.next();  // the start of the pair
      file.path = request_.next().text;
      file.version = request_.next().text;
    }
    std::vector<std::string> names(request_.next().size);
    for (std::string& name : names) name = request_.next().text;
    kept_.emplace(std::move(files), names);
  }

  std::shared_ptr<arrow::DataType> take_type(const std::string& name) {
    const std::string_view kind = request_.next().text;
    const Packed source = kind == "copied" ? request_.next() : Packed();
    if (source.kind == PackedKind::list) take_kept_columns();
    const arrow::FieldVector parts = take_fields();
    if (source.kind == PackedKind::list) return arrow::int64();
    if (source.kind == PackedKind::text) return type_of_copy(type_in_file(std::string(source.text), name));
    if (kind == "list") return arrow::list(parts.empty() ? arrow::null() : parts[0]->type());
    // Parquet has no struct without fields.
    if (kind == "struct") return parts.empty() ? arrow::map(arrow::utf8(), arrow::utf8()) : arrow::struct_(parts);
    if (kind == "microseconds") return arrow::timestamp(arrow::TimeUnit::MICRO, "UTC");
    if (kind == "nanoseconds") return arrow::timestamp(arrow::TimeUnit::NANO, "UTC");
    if (kind == "bool") return arrow::boolean();
    if (kind == "int") return arrow::int64();
    if (kind == "double") return arrow::float64();
    return kind == "string" ? arrow::utf8() : arrow::null();
  }

  std::shared_ptr<arrow::DataType> type_in_file(const std::string& path, const std::string& name) {
    std::shared_ptr<arrow::Schema>& schema = schemas_[path];
    if (!schema) schema = schema_of(*open_reader(path));
    const std::shared_ptr<arrow::Field> field = schema->GetFieldByName(name);
    if (!field) throw std::runtime_error(path + " has changed since it was read");
    return field->type();
  }

  PackedReader& request_;
  std::map<std::string, std::shared_ptr<arrow::Schema>> schemas_;
  std::optional<KeptColumns> kept_;
};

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

// Judges by the start of the file. A dictionary of such numbers would take time, and save no room.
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

std::unique_ptr<parquet::arrow::FileWriter> open_writer(const arrow::Schema& schema,
                                                        const arrow::RecordBatchVector& first_group,
                                                        const std::shared_ptr<arrow::io::OutputStream>& stream,
                                                        int threads) {
  check(arrow::SetCpuThreadPoolCapacity(threads));
  parquet::WriterProperties::Builder properties;
  properties.compression(arrow::Compression::SNAPPY);
  properties.enable_store_decimal_as_integer();
  properties.dictionary_pagesize_limit(std::int64_t{256} * 1024);
  for (int column = 0; column < schema.num_fields(); ++column) {
    if (has_mostly_distinct_numbers(first_group, column)) properties.disable_dictionary(schema.field(column)->name());
  }
  return checked(parquet::arrow::FileWriter::Open(
      schema, arrow::default_memory_pool(), stream, properties.build(),
      parquet::ArrowWriterProperties::Builder().set_use_threads(threads > 1)->build()));
}

std::launch launch_for(std::size_t threads) noexcept {
  return threads > 1 ? std::launch::async : std::launch::deferred;
}

// Makes the row groups of the file, in order.
//
// Threads: one at a time.
class GroupMaker {
 public:
  GroupMaker(std::vector<std::int64_t> sizes, PackedReader& request) : sizes_(std::move(sizes)), columns_(request) {
    arrow::FieldVector fields = columns_.take_fields();
    given_schema_ = arrow::schema(fields);
    if (const std::optional<KeptColumns>& kept = columns_.kept()) {
      fields.erase(fields.begin());
      fields.insert(fields.begin(), kept->fields().begin(), kept->fields().end());
    }
    schema_ = arrow::schema(fields);
  }

  const arrow::Schema& schema() const noexcept { return *schema_; }

  // Returns no batches after the last group.
  arrow::RecordBatchVector next(std::size_t threads) {
    std::optional<KeptColumns>& kept = columns_.kept();
    if (!given_ || given_->num_rows() == 0) given_ = next_given(threads);
    if (!given_ && kept) kept->check_files();
    if (!given_) return {};
    if (!kept) return {std::exchange(given_, nullptr)};
    constexpr std::int64_t most_kept_bytes = std::int64_t{32} << 20U;
    arrow::RecordBatchVector group;
    for (std::int64_t bytes = 0; bytes < most_kept_bytes && given_->num_rows() != 0;) {
      const std::shared_ptr<arrow::RecordBatch> taken =
          kept->take(static_cast<const arrow::Int64Array&>(*given_->column(0)));
      bytes += checked(arrow::util::ReferencedBufferSize(*taken));
      arrow::ArrayVector columns = taken->columns();
      for (int i = 1; i < given_->num_columns(); ++i) columns.push_back(given_->column(i)->Slice(0, taken->num_rows()));
      group.push_back(arrow::RecordBatch::Make(schema_, taken->num_rows(), std::move(columns)));
      given_ = given_->Slice(taken->num_rows());
    }
    return group;
  }

 private:
  // Returns the columns of the next rows that cellflow has given, or null. Those after them are begun on other threads.
  std::shared_ptr<arrow::RecordBatch> next_given(std::size_t threads) {
    constexpr std::size_t most_groups_ahead = 4;
    for (; started_ < sizes_.size() && building_.size() < std::min(threads, most_groups_ahead); ++started_) {
      const auto build = [this, offset = offset_, size = sizes_[started_]] {
        return batch_of(std::string_view(*checked(rows_->ReadAt(offset, size))), given_schema_);
      };
      building_.push_back(std::async(launch_for(threads), build));
      offset_ += sizes_[started_];
    }
    if (building_.empty()) return nullptr;
    std::shared_ptr<arrow::RecordBatch> batch = building_.front().get();
    building_.pop_front();
    return batch;
  }

  static constexpr int rows_descriptor = 3;

  const std::shared_ptr<arrow::io::ReadableFile> rows_ = checked(arrow::io::ReadableFile::Open(rows_descriptor));
  const std::vector<std::int64_t> sizes_;
  ColumnReading columns_;
  std::shared_ptr<arrow::Schema> given_schema_;
  std::shared_ptr<arrow::Schema> schema_;
  std::size_t started_ = 0;
  std::int64_t offset_ = 0;
  std::shared_ptr<arrow::RecordBatch> given_;                              // the rows that are in no group yet
  std::deque<std::future<std::shared_ptr<arrow::RecordBatch>>> building_;  // It is last, since it uses the rest.
};

}  // namespace

// The next group is made on another thread, while Arrow encodes the columns of one in parallel.
void write_file(PackedReader& request) {
  const std::size_t threads = std::max<std::size_t>(request.next().bits, 1);
  std::vector<std::int64_t> sizes(request.next().size);
  for (std::int64_t& size : sizes) size = request.next().integer();
  GroupMaker groups(std::move(sizes), request);
  const std::shared_ptr<arrow::io::OutputStream> stream = checked(arrow::io::BufferedOutputStream::Create(
      std::int64_t{256} * 1024, arrow::default_memory_pool(), std::make_shared<AnswerStream>()));
  arrow::RecordBatchVector group = groups.next(threads);
  const std::unique_ptr<parquet::arrow::FileWriter> writer =
      open_writer(groups.schema(), group, stream, static_cast<int>(threads));

  while (!group.empty()) {
    std::future<arrow::RecordBatchVector> next = std::async(launch_for(threads), &GroupMaker::next, &groups, threads);
    check(writer->NewBufferedRowGroup());
    for (const std::shared_ptr<arrow::RecordBatch>& batch : group) check(writer->WriteRecordBatch(*batch));
    group = next.get();
  }
  check(writer->Close());
  check(stream->Close());
}

}  // namespace cellflow::detail::parquet_helper
