#pragma once

#include <cellflow/collected.hpp>
#include <cellflow/value.hpp>
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <stop_token>
#include <thread>
#include <vector>

#include "runtime/batch/batch.hpp"
#include "runtime/records/record.hpp"

namespace cellflow::detail {

// Reads a batch's input and writes its output on two threads of their own, since either can block on a pipe.
//
// Threads: one thread, which is neither of those two, calls all the methods.
class BatchEnds {
 public:
  // At most `window` records have been read and not yet written, and fewer if they or their results are large.
  // `changed` is called when there are new records,
  // and when the batch is over.
  BatchEnds(Batch& batch, std::size_t window, std::function<void()> changed);

  // Returns the records that were read since the last call.
  std::vector<InputRecord> take_records();

  // Queues results for writing. They must be the next results in input order.
  void put_results(std::vector<Outcome<Value>> results);

  // Returns whether every result has been written. If an exception ended the batch, this rethrows it. An error in the
  // input is thrown only after all records before the error have been written.
  bool is_over();

 private:
  void read(const std::stop_token& stop);
  void write(const std::stop_token& stop);
  void write_results(std::span<const Outcome<Value>> results, const std::stop_token& stop);

  // The caller of these two holds mutex_.
  bool has_room() const noexcept;
  void give_records();

  Batch& batch_;
  const std::size_t window_;
  const std::function<void()> changed_;

  std::mutex mutex_;
  std::condition_variable_any state_changed_;
  std::vector<InputRecord> records_;
  std::vector<Outcome<Value>> results_;
  std::deque<std::shared_ptr<const Chunk>> chunks_;  // those with records that have not been written
  std::size_t chunk_bytes_ = 0;
  std::span<const InputRecord> ungiven_;  // the records of the last chunk that are not in records_ yet
  std::size_t written_in_chunk_ = 0;      // only the writing thread uses this member
  std::size_t held_ = 0;                  // the number of records that were given and not yet written
  std::size_t most_held_;
  bool input_ended_ = false;
  std::exception_ptr input_failure_;
  bool over_ = false;
  std::exception_ptr failure_;

  std::jthread reader_;
  std::jthread writer_;
};

}  // namespace cellflow::detail
