#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>
#include <stop_token>

#include "runtime/records/record.hpp"

namespace cellflow::detail {

// Keeps the chunks whose records are between the source and the sink. A stream's window counts records, and this
// bounds their bytes.
//
// Threads: one adds and waits, and another takes.
class ChunkQueue {
 public:
  // False if stop was requested.
  bool wait_for_room(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    return room_.wait(lock, stop, [&] { return bytes_ < most_bytes; });
  }

  const Chunk& add(std::unique_ptr<Chunk> chunk) {
    const std::size_t size = size_of(*chunk);
    const std::lock_guard lock(mutex_);
    bytes_ += size;
    return *chunks_.emplace_back(std::move(chunk));
  }

  // The oldest record. It stays until pop().
  const InputRecord& front() {
    if (front_ == nullptr) {
      const std::lock_guard lock(mutex_);
      front_ = chunks_.front().get();
    }
    return front_->records[taken_];
  }

  void pop() {
    if (++taken_ != front_->records.size()) return;
    taken_ = 0;
    const std::size_t size = size_of(*std::exchange(front_, nullptr));
    const std::lock_guard lock(mutex_);
    bytes_ -= size;
    chunks_.pop_front();
    room_.notify_one();
  }

 private:
  static constexpr std::size_t most_bytes = std::size_t{48} << 20U;

  static std::size_t size_of(const Chunk& chunk) noexcept {
    std::size_t size = chunk.bytes.capacity();
    for (const std::string& text : chunk.texts) size += text.size();
    return size;
  }

  std::mutex mutex_;
  std::condition_variable_any room_;
  std::deque<std::unique_ptr<Chunk>> chunks_;
  std::size_t bytes_ = 0;

  // The taker's alone.
  const Chunk* front_ = nullptr;
  std::size_t taken_ = 0;
};

}  // namespace cellflow::detail
