#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>

#include "runtime/records/record.hpp"

namespace cellflow::detail {

// Owns the chunks whose records have left the source and have not yet reached the sink. A stream's window limits the
// number of such records, and this queue limits their bytes.
//
// Threads: one thread calls wait_for_room() and add(), and another calls front() and pop().
class ChunkQueue {
 public:
  // Waits until the queue is below its limit. Returns false if stop is requested while the queue is still full.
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

  // Returns the oldest record, which stays valid until pop().
  const InputRecord& front() {
    if (front_ == nullptr) {
      const std::lock_guard lock(mutex_);
      front_ = chunks_.front().get();
    }
    return front_->records[taken_];
  }

  // Removes the record that front() returned, and frees a chunk after its last record.
  void pop() {
    ++taken_;
    if (taken_ != front_->records.size()) return;
    taken_ = 0;
    const std::size_t size = size_of(*front_);
    front_ = nullptr;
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

  // Only front() and pop() use these members, so they need no lock.
  const Chunk* front_ = nullptr;
  std::size_t taken_ = 0;  // how many records of front_ have been popped
};

}  // namespace cellflow::detail
