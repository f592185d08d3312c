#include <arrow/builder.h>
#include <arrow/io/buffered.h>
#include <arrow/io/file.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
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
#include <string>
#include <vector>

#include "runtime/parquet/answers.hpp"
#include "runtime/parquet/appenders.hpp"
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

 private:
  std::shared_ptr<arrow::DataType> take_type(const std::string& name) {
    const std::string_view kind = request_.next().text;
    const std::string source(kind == "copied" ? request_.next().text : "");
    const arrow::FieldVector parts = take_fields();
    if (kind == "copied") return type_of_copy(type_in_file(source, name));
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
    if (!schema) schema = schema_of_file(path);
    const std::shared_ptr<arrow::Field> field = schema->GetFieldByName(name);
    if (!field) throw std::runtime_error(path + " has changed since it was read");
    return field->type();
  }

  PackedReader& request_;
  std::map<std::string, std::shared_ptr<arrow::Schema>> schemas_;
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

std::unique_ptr<parquet::arrow::FileWriter> open_writer(const arrow::Schema& schema,
                                                        const std::shared_ptr<arrow::io::OutputStream>& stream,
                                                        int threads) {
  check(arrow::SetCpuThreadPoolCapacity(threads));
  return checked(parquet::arrow::FileWriter::Open(
      schema, arrow::default_memory_pool(), stream,
      parquet::WriterProperties::Builder()
          .compression(arrow::Compression::SNAPPY)
          ->dictionary_pagesize_limit(std::int64_t{128} * 1024)  // A column with more values than this gains little.
          ->enable_store_decimal_as_integer()
          ->build(),
      parquet::ArrowWriterProperties::Builder().set_use_threads(threads > 1)->build()));
}

}  // namespace

// The arrays of the next groups are built on threads of their own, while Arrow encodes the columns of one in parallel.
void write_file(PackedReader& request) {
  constexpr int rows_descriptor = 3;
  constexpr std::size_t most_groups_ahead = 4;
  const std::size_t threads = std::max<std::size_t>(request.next().bits, 1);
  std::vector<std::int64_t> sizes(request.next().size);
  for (std::int64_t& size : sizes) size = request.next().integer();
  const std::shared_ptr<arrow::Schema> schema = arrow::schema(ColumnReading(request).take_fields());
  const std::shared_ptr<arrow::io::ReadableFile> rows = checked(arrow::io::ReadableFile::Open(rows_descriptor));
  const std::shared_ptr<arrow::io::OutputStream> stream = checked(arrow::io::BufferedOutputStream::Create(
      std::int64_t{256} * 1024, arrow::default_memory_pool(), std::make_shared<AnswerStream>()));
  const std::unique_ptr<parquet::arrow::FileWriter> writer = open_writer(*schema, stream, static_cast<int>(threads));

  std::deque<std::future<std::shared_ptr<arrow::RecordBatch>>> batches;
  std::int64_t offset = 0;
  for (auto next = sizes.begin(); next != sizes.end() || !batches.empty(); batches.pop_front()) {
    for (; next != sizes.end() && batches.size() < std::min(threads, most_groups_ahead); ++next) {
      const auto build = [&, offset, size = *next] {
        return batch_of(std::string_view(*checked(rows->ReadAt(offset, size))), schema);
      };
      batches.push_back(std::async(threads > 1 ? std::launch::async : std::launch::deferred, build));
      offset += *next;
    }
    check(writer->NewBufferedRowGroup());
    check(writer->WriteRecordBatch(*batches.front().get()));
  }
  check(writer->Close());
  check(stream->Close());
}

}  // namespace cellflow::detail::parquet_helper
