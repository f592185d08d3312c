#include "trace/writer/trace_queue.hpp"

#include <concurrentqueue.h>

#include <algorithm>
#include <limits>

namespace cellflow::detail {

// With a token for each Buffer, the queue keeps nothing for threads that have ended.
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
  for (Block* block = nullptr; queues_->full.try_dequeue(block) || queues_->spare.try_dequeue(block);) delete block;
}

// Relaxed: a hint.
bool TraceQueue::backlogged() const noexcept { return queued_.load(std::memory_order_relaxed) >= wake_at_; }

// Relaxed: a stale count lets in a run more or less.
bool TraceQueue::admits_runs() const noexcept { return queued_.load(std::memory_order_relaxed) < 2 * capacity_; }

bool TraceQueue::try_reserve_place(std::size_t limit) noexcept {
  // Relaxed: the count guards no data, and a waiter reads it under room_mutex_.
  std::size_t queued = queued_.load(std::memory_order_relaxed);
  do {
    if (queued >= limit) return false;
  } while (!queued_.compare_exchange_weak(queued, queued + 1, std::memory_order_relaxed));
  return true;
}

bool TraceQueue::reserve_place(TraceEvent::Kind kind) {
  if (when_full_ == WhenFull::drop) {
    return try_reserve_place(kind == TraceEvent::Kind::span ? capacity_ : std::numeric_limits<std::size_t>::max());
  }
  if (try_reserve_place(capacity_)) return true;
  wake_();
  std::unique_lock lock(room_mutex_);
  room_.wait(lock, [&] { return try_reserve_place(capacity_); });
  return true;
}

// The consumer recycles a block as soon as it has dequeued it, so the block must stop being visible first. And it
// must be counted before that, or a sweep in between would find it in neither place.
void TraceQueue::seal(Buffer& buffer) noexcept {
  // Relaxed: the holder is the only writer. Release: publishes the token to sweep().
  buffer.sealed_.store(buffer.sealed_.load(std::memory_order_relaxed) + 1, std::memory_order_release);
  // Release: pairs with sweep(), so a consumer that no longer sees the block does see it counted.
  buffer.visible_.store(nullptr, std::memory_order_release);
  // It fails only for want of memory, which the consumer gives back as it drains.
  while (!queues_->full.enqueue(*buffer.token_, buffer.block_)) let_others_run();
  buffer.block_ = nullptr;
  if (backlogged()) wake_();
}

bool TraceQueue::try_next_block(Buffer& buffer, std::uint32_t thread, TraceEvent::Kind kind) {
  if (!buffer.token_) {
    auto token = std::make_unique<Token>(queues_->full);
    if (!token->valid()) throw std::bad_alloc();
    buffer.token_ = std::move(token);
  }
  if (buffer.block_ != nullptr) {
    if (!reserve_place(kind)) return false;
    seal(buffer);
  }
  Block* block = nullptr;
  if (!queues_->spare.try_dequeue(block)) block = new Block;
  block->thread = buffer.stands_in_for_.value_or(thread);
  buffer.block_ = block;
  buffer.room_ = block_events;
  buffer.detail_bytes_ = 0;
  buffer.visible_.store(block, std::memory_order_release);  // Release: publishes the block's header to sweep().
  return true;
}

bool TraceQueue::next_block(Buffer& buffer, std::uint32_t thread, TraceEvent::Kind kind) noexcept {
  for (;; let_others_run()) {
    try {
      return try_next_block(buffer, thread, kind);
    } catch (const std::bad_alloc&) {
      if (kind != TraceEvent::Kind::run_end) return false;
      wake_();  // for a spare block
    }
  }
}

void TraceQueue::consume_new(Block& block, const Consume& consume) noexcept {
  const std::uint32_t published = block.published.load(std::memory_order_acquire);  // Acquire: see push().
  const std::span<TraceEvent> fresh = std::span(block.records).subspan(block.consumed, published - block.consumed);
  if (fresh.empty()) return;
  consume(fresh, block.thread);
  for (TraceEvent& record : fresh) record.detail.reset();
  block.consumed = published;
}

// From this buffer and no other: left to choose, the queue prefers busy producers, and a quiet one would starve.
void TraceQueue::receive_one(Buffer& buffer, const Consume& consume) noexcept {
  Block* block = nullptr;
  while (!queues_->full.try_dequeue_from_producer(*buffer.token_, block))
    let_others_run();  // its producer is inside seal()
  consume_new(*block, consume);
  ++buffer.received_;
  block->consumed = 0;
  block->published.store(0, std::memory_order_relaxed);  // Relaxed: the spare queue publishes it.
  if (!queues_->spare.enqueue(block)) delete block;
  {
    const std::lock_guard lock(room_mutex_);
    queued_.fetch_sub(1, std::memory_order_relaxed);  // Relaxed: see try_reserve_place().
  }
  room_.notify_one();
}

void TraceQueue::sweep(const Consume& consume) noexcept {
  buffers_.for_each([&](Buffer& buffer) {
    // Acquire: see seal() and try_next_block(). Only this thread recycles blocks, so the pointer stays good.
    if (Block* held = buffer.visible_.load(std::memory_order_acquire)) consume_new(*held, consume);
    const std::uint64_t sealed = buffer.sealed_.load(std::memory_order_acquire);  // Acquire: see seal().
    while (buffer.received_ < sealed) receive_one(buffer, consume);
  });
}

}  // namespace cellflow::detail
