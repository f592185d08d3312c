#include "trace/writer/trace_queue.hpp"

#include <concurrentqueue.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <limits>
#include <new>
#include <utility>

namespace cellflow::detail {

// Each Buffer has its own producer token, so the queue keeps no data for threads that have ended.
struct TraceQueue::Token : moodycamel::ProducerToken {
  using ProducerToken::ProducerToken;
};

struct TraceQueue::Queues {
  moodycamel::ConcurrentQueue<Block*> full;
  moodycamel::ConcurrentQueue<Block*> spare;
};

TraceQueue::Buffer::Buffer() = default;

TraceQueue::Buffer::~Buffer() { delete block_; }

TraceQueue::TraceQueue(std::size_t capacity_blocks, WhenFull when_full, std::function<void()> wake)
    : capacity_(capacity_blocks),
      wake_at_(std::max<std::size_t>(1, capacity_blocks / 4)),
      when_full_(when_full),
      wake_(std::move(wake)),
      queues_(std::make_unique<Queues>()) {}

TraceQueue::~TraceQueue() {
  Block* block = nullptr;
  while (queues_->full.try_dequeue(block)) delete block;
  while (queues_->spare.try_dequeue(block)) delete block;
}

// Relaxed: the result is only a hint, and publishes nothing.
bool TraceQueue::backlogged() const noexcept { return queued_.load(std::memory_order_relaxed) >= wake_at_; }

// Relaxed: a stale count only admits one run more or one run fewer.
bool TraceQueue::admits_runs() const noexcept { return queued_.load(std::memory_order_relaxed) < 2 * capacity_; }

bool TraceQueue::try_reserve_capacity(std::size_t limit) noexcept {
  // Relaxed: the count guards no data, and a waiter reads it under room_mutex_.
  std::size_t queued = queued_.load(std::memory_order_relaxed);
  do {
    if (queued >= limit) return false;
  } while (!queued_.compare_exchange_weak(queued, queued + 1, std::memory_order_relaxed));
  return true;
}

bool TraceQueue::reserve_capacity(TraceEvent::Kind kind) {
  if (when_full_ == WhenFull::drop) {
    return try_reserve_capacity(kind == TraceEvent::Kind::span ? capacity_ : std::numeric_limits<std::size_t>::max());
  }
  if (try_reserve_capacity(capacity_)) return true;
  wake_();
  std::unique_lock lock(room_mutex_);
  room_.wait(lock, [&] { return try_reserve_capacity(capacity_); });
  return true;
}

// The consumer may be reading the same events. It changes only those that have a detail. Of all runs, only that of the
// next event is sure to be open still.
void TraceQueue::format(Buffer& buffer, const TraceEvent& next) noexcept {
  Block& block = *buffer.block_;
  const std::uint32_t size = block.published.load(std::memory_order_relaxed);  // Relaxed: this thread wrote it.
  const bool is_plain = buffer.detail_bytes_ == 0 && size == block_events;
  block.has_row = is_plain && block.row.try_format(block.events, *next.run);
}

// Hands the buffer's block to the consumer. The consumer recycles a block as soon as it has dequeued it, so the block
// must stop being visible before it is enqueued. The block must be counted in sealed_ even earlier, or a sweep in
// between would find it neither visible nor counted.
void TraceQueue::seal(Buffer& buffer) noexcept {
  // The load is relaxed, because the holder is the only writer. The release store publishes the token to sweep().
  buffer.sealed_.store(buffer.sealed_.load(std::memory_order_relaxed) + 1, std::memory_order_release);
  // Release: pairs with sweep(), so a consumer that no longer sees the block does see it counted.
  buffer.visible_.store(nullptr, std::memory_order_release);
  // enqueue() fails only when memory runs out, and the consumer frees memory as it drains the queue.
  while (!queues_->full.enqueue(*buffer.token_, buffer.block_)) let_others_run();
  buffer.block_ = nullptr;
  if (backlogged()) wake_();
}

bool TraceQueue::try_next_block(Buffer& buffer, std::uint32_t thread, const TraceEvent& next) {
  if (!buffer.token_) {
    auto token = std::make_unique<Token>(queues_->full);
    if (!token->valid()) throw std::bad_alloc();
    buffer.token_ = std::move(token);
  }
  if (buffer.block_ != nullptr) {
    if (!reserve_capacity(next.kind)) return false;
    format(buffer, next);
    seal(buffer);
  }
  Block* block = nullptr;
  if (!queues_->spare.try_dequeue(block)) block = new Block;
  block->thread = buffer.remote_thread_.value_or(thread);
  buffer.block_ = block;
  buffer.room_ = block_events;
  buffer.detail_bytes_ = 0;
  buffer.visible_.store(block, std::memory_order_release);  // Release: publishes the block's header to sweep().
  return true;
}

bool TraceQueue::next_block(Buffer& buffer, std::uint32_t thread, const TraceEvent& next) noexcept {
  for (;;) {
    try {
      return try_next_block(buffer, thread, next);
    } catch (const std::bad_alloc&) {
      if (next.kind != TraceEvent::Kind::run_end) return false;
      wake_();  // The consumer's next sweep may provide a spare block.
    }
    let_others_run();
  }
}

void TraceQueue::consume_new(Block& block, const SpanRow* whole_row, const Consume& consume) noexcept {
  // Acquire: pairs with the release in push(), so the events are fully written.
  const std::uint32_t published = block.published.load(std::memory_order_acquire);
  const std::span<TraceEvent> fresh = std::span(block.events).subspan(block.consumed, published - block.consumed);
  if (fresh.empty()) return;
  consume(fresh, block.thread, block.consumed == 0 ? whole_row : nullptr);
  for (TraceEvent& event : fresh) {
    if (event.detail) event.detail.reset();  // It must not write to any other event; see format().
  }
  block.consumed = published;
}

// Dequeues one block from this particular buffer. If the queue could choose, it would prefer busy producers, and a
// quiet producer would starve.
void TraceQueue::receive_one(Buffer& buffer, const Consume& consume) noexcept {
  Block* block = nullptr;
  while (!queues_->full.try_dequeue_from_producer(*buffer.token_, block)) {
    let_others_run();  // The producer is still inside seal().
  }
  consume_new(*block, block->has_row ? &block->row : nullptr, consume);
  ++buffer.received_;
  block->consumed = 0;
  // Relaxed: the spare queue publishes this store to the block's next holder.
  block->published.store(0, std::memory_order_relaxed);
  if (!queues_->spare.enqueue(block)) delete block;
  {
    const std::lock_guard lock(room_mutex_);
    // Relaxed: the count guards no data, and room_mutex_ orders the change for waiters.
    queued_.fetch_sub(1, std::memory_order_relaxed);
  }
  room_.notify_one();
}

void TraceQueue::sweep(const Consume& consume) noexcept {
  buffers_.for_each([&](Buffer& buffer) {
    // Acquire: pairs with the release stores in seal() and try_next_block(). Only this thread recycles blocks, so the
    // pointer stays valid.
    if (Block* held = buffer.visible_.load(std::memory_order_acquire)) consume_new(*held, nullptr, consume);
    // Acquire: pairs with the release in seal(), so the buffer's token is visible.
    const std::uint64_t sealed = buffer.sealed_.load(std::memory_order_acquire);
    while (buffer.received_ < sealed) receive_one(buffer, consume);
  });
}

}  // namespace cellflow::detail
