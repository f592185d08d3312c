#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

#include "runtime/batch/batch.hpp"

namespace cellflow::detail {

// Reads a batch's input and writes its output on two threads of their own, since either can block on a pipe.
//
// Threads: one other calls all of it.
class BatchEnds {
 public:
  // At most about `window` records are between the two. `changed` is called when there are new records, or it is over.
  BatchEnds(Batch& batch, std::size_t window, std::function<void()> changed);

  std::vector<InputRecord> take_records();

  // The next ones in order.
  void put_results(std::vector<Outcome<Value>> results);

  // Whether the batch has finished. Throws what has ended it otherwise; that of the input after all records before it.
  bool is_over();

 private:
  void read(const std::stop_token& stop);
  void write(const std::stop_token& stop);

  Batch& batch_;
  const std::size_t window_;
  const std::function<void()> changed_;

  std::mutex mutex_;
  std::condition_variable_any moved_;
  std::vector<InputRecord> records_;
  std::vector<Outcome<Value>> results_;
  std::size_t held_ = 0;
  bool input_ended_ = false;
  std::exception_ptr input_failure_;
  bool over_ = false;
  std::exception_ptr failure_;

  std::jthread reader_;
  std::jthread writer_;
};

}  // namespace cellflow::detail
