#include "runtime/mpi/batch_ends.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace cellflow::detail {

BatchEnds::BatchEnds(Batch& batch, std::size_t window, std::function<void()> changed)
    : batch_(batch),
      window_(window),
      changed_(std::move(changed)),
      reader_([this](const std::stop_token& stop) { read(stop); }),
      writer_([this](const std::stop_token& stop) { write(stop); }) {}

void BatchEnds::read(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  try {
    while (true) {
      const bool has_room = state_changed_.wait(lock, stop, [&] { return held_ < window_; });
      if (!has_room || stop.stop_requested()) break;
      lock.unlock();
      const std::vector<InputRecord> records = batch_.give(window_ / 4, stop);
      lock.lock();
      if (records.empty()) break;
      records_.insert(records_.end(), records.begin(), records.end());
      held_ += records.size();
      changed_();
    }
  } catch (...) {
    if (!lock) lock.lock();
    input_failure_ = std::current_exception();
  }
  input_ended_ = !stop.stop_requested();
  state_changed_.notify_all();
}

void BatchEnds::write(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  try {
    while (true) {
      state_changed_.wait(lock, stop, [&] { return !results_.empty() || (input_ended_ && held_ == 0); });
      if (results_.empty()) break;
      const std::vector<Outcome<Value>> results = std::exchange(results_, {});
      lock.unlock();
      batch_.take(results, stop);
      lock.lock();
      held_ -= results.size();
      state_changed_.notify_all();
    }
    if (stop.stop_requested()) return;
    if (input_failure_) std::rethrow_exception(input_failure_);
    lock.unlock();
    batch_.finish();
    lock.lock();
  } catch (...) {
    if (!lock) lock.lock();
    failure_ = std::current_exception();
  }
  over_ = true;
  changed_();
}

std::vector<InputRecord> BatchEnds::take_records() {
  const std::lock_guard lock(mutex_);
  return std::exchange(records_, {});
}

void BatchEnds::put_results(std::vector<Outcome<Value>> results) {
  const std::lock_guard lock(mutex_);
  std::ranges::move(results, std::back_inserter(results_));
  state_changed_.notify_all();
}

bool BatchEnds::is_over() {
  const std::lock_guard lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  return over_;
}

}  // namespace cellflow::detail
