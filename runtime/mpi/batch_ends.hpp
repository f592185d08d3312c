#pragma once

#include <cellflow/collected.hpp>
#include <cellflow/value.hpp>
#include <condition_variable>
#include <cstddef>
#include <exception>
#include <functional>
#include <mutex>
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
  // At most about `window` records have been read and not yet written. `changed` is called when there are new records,
  // and when the batch is over.
  BatchEnds(Batch& batch, std::size_t window, std::function<void()> changed);

  // Returns the records that were read since the last call.
  std::vector<InputRecord> take_records();

  // Queues results for writing. They must be the next results in input order.
  void put_results(std::vector<Outcome<Value>> results);

  // Returns whether the batch has finished. If an exception ended the batch, this rethrows it. An error in the input is
  // thrown only after all records before the error have been written.
  bool is_over();

 private:
  void read(const std::stop_token& stop);
  void write(const std::stop_token& stop);

  Batch& batch_;
  const std::size_t window_;
  const std::function<void()> changed_;

  std::mutex mutex_;
  std::condition_variable_any state_changed_;
  std::vector<InputRecord> records_;
  std::vector<Outcome<Value>> results_;
  std::size_t held_ = 0;  // the number of records that were read and not yet written
  bool input_ended_ = false;
  std::exception_ptr input_failure_;
  bool over_ = false;
  std::exception_ptr failure_;

  std::jthread reader_;
  std::jthread writer_;
};

}  // namespace cellflow::detail
