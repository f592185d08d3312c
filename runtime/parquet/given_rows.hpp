#pragma once

#include <arrow/io/type_fwd.h>
#include <arrow/record_batch.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <future>
#include <memory>
#include <vector>

namespace cellflow::detail::parquet_helper {

inline std::launch launch_for(std::size_t threads) noexcept {
  return threads > 1 ? std::launch::async : std::launch::deferred;
}

// The rows that cellflow has given, as batches of columns. The next batches are made meanwhile on other threads.
// Failures are thrown as std::exception.
//
// Threads: one at a time.
class GivenRows {
 public:
  // `sizes` has the bytes of each batch in `file`.
  GivenRows(std::shared_ptr<arrow::io::RandomAccessFile> file, std::vector<std::int64_t> sizes,
            std::shared_ptr<arrow::Schema> schema, std::size_t threads);

  // Returns what is left of the first batch, or null after the last.
  std::shared_ptr<arrow::RecordBatch> front();

  // Tells whether the first column goes on with `count` consecutive numbers, in rows that are not too large to hold.
  bool has_consecutive_numbers(std::int64_t count);

  // Removes and returns the next rows, which front() or has_consecutive_numbers() must have seen.
  arrow::RecordBatchVector take(std::int64_t count);

 private:
  bool make_one_ready();

  const std::shared_ptr<arrow::io::RandomAccessFile> file_;
  const std::vector<std::int64_t> sizes_;
  const std::shared_ptr<arrow::Schema> schema_;
  const std::size_t threads_;
  std::size_t started_ = 0;
  std::int64_t offset_ = 0;
  std::deque<std::shared_ptr<arrow::RecordBatch>> ready_;
  std::deque<std::future<std::shared_ptr<arrow::RecordBatch>>> building_;  // It is last, since it uses the rest.
};

}  // namespace cellflow::detail::parquet_helper
