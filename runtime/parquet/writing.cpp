#include <arrow/array.h>
#include <arrow/io/buffered.h>
#include <arrow/io/file.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/byte_size.h>
#include <arrow/util/thread_pool.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <future>
#include <iterator>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "runtime/parquet/answers.hpp"
#include "runtime/parquet/appenders.hpp"
#include "runtime/parquet/file_assembly.hpp"
#include "runtime/parquet/given_rows.hpp"
#include "runtime/parquet/input_file.hpp"
#include "runtime/parquet/kept_columns.hpp"
#include "runtime/parquet/requests.hpp"
#include "runtime/parquet/stored_chunk.hpp"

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
    request_.next();  // the start of the list of two lists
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
    if (kind == "copied") return type_of_copy(type_in_file(std::string(request_.next().text), name));
    if (kind == "row numbers") {
      take_kept_columns();
      return arrow::int64();
    }
    const arrow::FieldVector parts = take_fields();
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

// What one row group of the output is made of.
struct GroupParts {
  std::optional<InputGroup> copied;  // the first columns, if they can stay as they are encoded
  arrow::RecordBatchVector batches;  // the other columns; there are no batches after the last group
};

StoredGroup stored_group(const GroupParts& parts, bool in_parallel) {
  StoredGroup group;
  for (const std::shared_ptr<arrow::RecordBatch>& batch : parts.batches) group.rows += batch->num_rows();
  if (parts.copied) group.chunks = checked_chunks(*parts.copied);
  std::ranges::move(encoded_chunks(parts.batches, in_parallel), std::back_inserter(group.chunks));
  return group;
}

// Divides the rows into groups, and puts the kept columns in place of the numbers of their rows.
//
// Threads: one at a time.
class GroupMaker {
 public:
  GroupMaker(GivenRows& given, std::optional<KeptColumns>& kept, arrow::FieldVector fields)
      : given_(given), kept_(kept) {
    if (kept) {
      fields.erase(fields.begin());
      fields.insert(fields.begin(), kept->fields().begin(), kept->fields().end());
    }
    schema_ = arrow::schema(fields);
  }

  const arrow::Schema& schema() const noexcept { return *schema_; }

  GroupParts next() {
    if (!given_.front()) return {};
    const std::int64_t rows = given_.front()->num_rows();
    if (!kept_) return {.copied = std::nullopt, .batches = given_.take(rows)};
    std::optional<InputGroup> whole = whole_group(*kept_);
    if (!whole) return {.copied = std::nullopt, .batches = with_kept_columns(*kept_, rows)};
    arrow::RecordBatchVector batches = given_.take(whole->rows());
    for (std::shared_ptr<arrow::RecordBatch>& batch : batches) batch = checked(batch->RemoveColumn(0));
    return {.copied = std::move(whole), .batches = std::move(batches)};
  }

 private:
  std::shared_ptr<arrow::Int64Array> row_numbers() {
    return std::static_pointer_cast<arrow::Int64Array>(given_.front()->column(0));
  }

  // Returns the input's group that can be copied, if its rows come next, each of them once.
  std::optional<InputGroup> whole_group(KeptColumns& kept) {
    std::optional<InputGroup> group = kept.group_to_copy(row_numbers()->Value(0));
    return group && given_.has_consecutive_numbers(group->rows()) ? group : std::nullopt;
  }

  arrow::RecordBatchVector with_kept_columns(KeptColumns& kept, std::int64_t most_rows) {
    constexpr std::int64_t most_kept_bytes = std::int64_t{32} << 20U;
    arrow::RecordBatchVector batches;
    for (std::int64_t bytes = 0; bytes < most_kept_bytes && most_rows > 0;) {
      if (!batches.empty() && whole_group(kept)) break;
      const std::shared_ptr<arrow::RecordBatch> taken = kept.take(*row_numbers());
      const arrow::ArrayVector others = given_.take(taken->num_rows()).front()->columns();
      arrow::ArrayVector columns = taken->columns();
      columns.insert(columns.end(), others.begin() + 1, others.end());
      batches.push_back(arrow::RecordBatch::Make(schema_, taken->num_rows(), std::move(columns)));
      bytes += checked(arrow::util::ReferencedBufferSize(*taken));
      most_rows -= taken->num_rows();
    }
    return batches;
  }

  GivenRows& given_;
  std::optional<KeptColumns>& kept_;
  std::shared_ptr<arrow::Schema> schema_;
};

// A few groups are encoded at once, each on a thread, while this thread makes the next and sends the earliest.
void add_groups(GroupMaker& groups, FileAssembly& file, std::size_t threads) {
  constexpr std::size_t most_groups_at_once = 4;
  std::deque<std::future<StoredGroup>> encoding;
  for (GroupParts parts = groups.next(); !parts.batches.empty(); parts = groups.next()) {
    std::optional<StoredGroup> earliest;
    if (encoding.size() == std::min(threads, most_groups_at_once)) {
      earliest = encoding.front().get();
      encoding.pop_front();
    }
    encoding.push_back(std::async(launch_for(threads), stored_group, std::move(parts), threads > most_groups_at_once));
    if (earliest) file.add(*earliest);
  }
  for (std::future<StoredGroup>& group : encoding) file.add(group.get());
}

}  // namespace

void write_file(PackedReader& request) {
  constexpr int rows_descriptor = 3;
  const std::size_t threads = std::max<std::size_t>(request.next().bits, 1);
  check(arrow::SetCpuThreadPoolCapacity(static_cast<int>(threads)));
  std::vector<std::int64_t> sizes(request.next().size);
  for (std::int64_t& size : sizes) size = request.next().integer();
  ColumnReading columns(request);
  const arrow::FieldVector fields = columns.take_fields();
  std::optional<KeptColumns>& kept = columns.kept();

  GivenRows given(checked(arrow::io::ReadableFile::Open(rows_descriptor)), std::move(sizes), arrow::schema(fields),
                  threads);
  GroupMaker groups(given, kept, fields);
  FileAssembly file(groups.schema(),
                    checked(arrow::io::BufferedOutputStream::Create(
                        std::int64_t{256} * 1024, arrow::default_memory_pool(), std::make_shared<AnswerStream>())));
  add_groups(groups, file, threads);
  if (kept) kept->check_files();
  file.finish();
}

}  // namespace cellflow::detail::parquet_helper
