#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <parquet/arrow/reader.h>
#include <parquet/file_reader.h>

#include <algorithm>
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "runtime/parquet/answers.hpp"
#include "runtime/parquet/input_file.hpp"
#include "runtime/parquet/packers.hpp"
#include "runtime/parquet/requests.hpp"

namespace cellflow::detail::parquet_helper {
namespace {

// What is read of a file.
struct Selection {
  std::string path;
  std::shared_ptr<parquet::FileMetaData> metadata;
  std::vector<int> leaves;
};

// Reads one row group on a thread of its own, which stays at most a few megabytes ahead of take().
class GroupReading {
 public:
  GroupReading(const Selection& selection, int group) : thread_([this, &selection, group] { run(selection, group); }) {}

  // Returns the next piece of the answer, or nullopt after the last.
  std::optional<std::string> take() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !pieces_.empty() || is_done_; });
    if (pieces_.empty() && error_) give_up("cannot read it as Parquet: " + *error_);
    if (pieces_.empty()) return std::nullopt;
    std::string piece = std::move(pieces_.front());
    pieces_.pop_front();
    held_bytes_ -= piece.size();
    changed_.notify_all();
    return piece;
  }

 private:
  void run(const Selection& selection, int group) {
    std::optional<std::string> error;
    try {
      read(selection, group);
    } catch (const std::exception& failure) {
      error = failure.what();
    }
    const std::lock_guard lock(mutex_);
    error_ = std::move(error);
    is_done_ = true;
    changed_.notify_all();
  }

  void read(const Selection& selection, int group) {
    const std::unique_ptr<FileReader> file = open_reader(selection.path, selection.metadata);
    GroupBatches batches(*file, group, selection.leaves);
    while (const std::shared_ptr<arrow::RecordBatch> batch = batches.next()) {
      std::vector<Packer> packers;
      for (const std::shared_ptr<arrow::Array>& column : batch->columns()) packers.push_back(packer_of(column));
      for (std::int64_t row = 0; row < batch->num_rows();) row = pack_piece(packers, row, batch->num_rows());
    }
  }

  // Returns the first row that it has left.
  std::int64_t pack_piece(const std::vector<Packer>& packers, std::int64_t first, std::int64_t end) {
    constexpr std::size_t piece_bytes = std::size_t{128} * 1024;
    PackedText out;
    out.reserve(piece_bytes + (piece_bytes / 16));
    out.add_room_for_count();
    std::int64_t row = first;
    for (; row < end && out.size() < piece_bytes; ++row) {
      const std::size_t start = out.add_room_for_count();
      for (const Packer& pack : packers) pack(row, out);
      if (out.size() > INT32_MAX) throw std::runtime_error("a row is larger than 2 GiB");
      put_raw(out.at(start), static_cast<std::uint32_t>(out.size() - start - sizeof(std::uint32_t)));
    }
    put_raw(out.at(0), static_cast<std::uint32_t>(row - first));
    put(out.take());
    return row;
  }

  void put(std::string piece) {
    constexpr std::size_t most_held_bytes = std::size_t{16} << 20U;
    constexpr std::size_t most_held_pieces = 256;
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return held_bytes_ < most_held_bytes && pieces_.size() < most_held_pieces; });
    held_bytes_ += piece.size();
    pieces_.push_back(std::move(piece));
    changed_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::string> pieces_;
  std::size_t held_bytes_ = 0;
  bool is_done_ = false;
  std::optional<std::string> error_;
  std::jthread thread_;  // It is last, since it uses the rest.
};

void send_groups(const Selection& selection, std::size_t threads) {
  std::deque<GroupReading> running;
  try {
    for (int next = 0; next < selection.metadata->num_row_groups() || !running.empty();) {
      for (; next < selection.metadata->num_row_groups() && running.size() < threads; ++next)
        running.emplace_back(selection, next);
      while (const std::optional<std::string> piece = running.front().take()) send(HelperMessage::Kind::data, *piece);
      running.pop_front();
    }
  } catch (const std::exception& error) {
    give_up(error.what());  // The threads that wait for room would never end.
  }
}

}  // namespace

void describe_file(PackedReader& request) {
  const std::string path(request.next().text);
  PackedText answer;
  answer.add_text(version_of_file(path));
  const std::unique_ptr<FileReader> reader = open_reader(path);
  const arrow::FieldVector fields = schema_of(*reader)->fields();
  answer.add_integer(std::max<std::int64_t>(0, reader->parquet_reader()->metadata()->num_rows()));
  answer.add_size(PackedKind::list, fields.size());
  for (const std::shared_ptr<arrow::Field>& field : fields) answer.add_text(field->name());
  answer.add_size(PackedKind::list, fields.size());
  for (const std::shared_ptr<arrow::Field>& field : fields) answer.add_text(field->type()->ToString());
  send(HelperMessage::Kind::data, answer.take());
}

void read_file(PackedReader& request) {
  constexpr std::size_t most_threads = 16;
  const std::string path(request.next().text);
  const VersionedFile file{.path = path, .version = std::string(request.next().text)};
  const std::size_t threads = std::clamp<std::size_t>(request.next().bits, 1, most_threads);
  check_unchanged(file);
  const std::unique_ptr<FileReader> reader = open_reader(path);
  Selection selection{.path = path, .metadata = reader->parquet_reader()->metadata(), .leaves = {}};
  for (std::uint32_t left = request.next().size; left > 0; --left)
    add_leaves(*reader, request.next().bits, selection.leaves);
  send_groups(selection, threads);
  check_unchanged(file);
}

}  // namespace cellflow::detail::parquet_helper
