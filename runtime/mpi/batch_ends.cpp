#include "runtime/mpi/batch_ends.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "runtime/graph/tile_data.hpp"

namespace cellflow::detail {
namespace {

constexpr std::size_t most_held_bytes = std::size_t{24} << 20U;  // of input, and again of results

// The window starts with this many records, and grows as the results show their size.
constexpr std::size_t first_window = 512;

}  // namespace

BatchEnds::BatchEnds(Batch& batch, std::size_t window, std::function<void()> changed)
    : batch_(batch),
      window_(window),
      changed_(std::move(changed)),
      most_held_(std::min(window, first_window)),
      reader_([this](const std::stop_token& stop) { read(stop); }),
      writer_([this](const std::stop_token& stop) { write(stop); }) {}

bool BatchEnds::has_room() const noexcept {
  return held_ < most_held_ && (!ungiven_.empty() || chunk_bytes_ < most_held_bytes);
}

void BatchEnds::give_records() {
  const std::span<const InputRecord> given = ungiven_.first(std::min(ungiven_.size(), most_held_ - held_));
  records_.insert(records_.end(), given.begin(), given.end());
  ungiven_ = ungiven_.subspan(given.size());
  held_ += given.size();
  changed_();
}

void BatchEnds::read(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  try {
    while (true) {
      if (!state_changed_.wait(lock, stop, [&] { return has_room(); }) || stop.stop_requested()) break;
      if (!ungiven_.empty()) {
        give_records();
        continue;
      }
      lock.unlock();
      std::shared_ptr<const Chunk> chunk = batch_.next_chunk(stop);
      lock.lock();
      if (!chunk) break;
      ungiven_ = chunk->records;
      chunk_bytes_ += chunk->size_in_memory();
      chunks_.push_back(std::move(chunk));
    }
  } catch (...) {
    if (!lock) lock.lock();
    input_failure_ = std::current_exception();
  }
  input_ended_ = !stop.stop_requested();
  state_changed_.notify_all();
}

void BatchEnds::write_results(std::span<const Outcome<Value>> results, const std::stop_token& stop) {
  while (!results.empty()) {
    std::unique_lock lock(mutex_);
    const std::shared_ptr<const Chunk> chunk = chunks_.front();
    lock.unlock();
    const std::span<const InputRecord> records = std::span(chunk->records).subspan(written_in_chunk_);
    const std::size_t count = std::min(records.size(), results.size());
    const std::unique_ptr<ResultBlock> block = batch_.output().start_block(chunk, written_in_chunk_);
    for (const Outcome<Value>& result : results.first(count)) {
      if (result.ok()) {
        block->add(plain_datum(result.value()));
      } else {
        block->add_failure(*result.error());
      }
    }
    const std::size_t record_bytes = (block->bytes() / count) + 1;
    block->write(stop);
    results = results.subspan(count);
    written_in_chunk_ = count == records.size() ? 0 : written_in_chunk_ + count;
    lock.lock();
    most_held_ = std::clamp<std::size_t>(most_held_bytes / record_bytes, 1, std::min(window_, most_held_ + count));
    if (written_in_chunk_ != 0) continue;
    chunk_bytes_ -= chunk->size_in_memory();
    chunks_.pop_front();
  }
  batch_.output().flush(stop);
}

void BatchEnds::write(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  try {
    while (true) {
      state_changed_.wait(lock, stop, [&] { return !results_.empty() || (input_ended_ && held_ == 0); });
      if (results_.empty()) break;
      const std::vector<Outcome<Value>> results = std::exchange(results_, {});
      lock.unlock();
      write_results(results, stop);
      lock.lock();
      held_ -= results.size();
      state_changed_.notify_all();
    }
    if (stop.stop_requested()) return;
    if (input_failure_) std::rethrow_exception(input_failure_);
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
