#pragma once

#include <array>
#include <atomic>
#include <cellflow/detail/atomic.hpp>
#include <cellflow/tracer.hpp>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <utility>

#include "state/containers/claim_list.hpp"
#include "trace/store/span_row.hpp"
#include "trace/store/trace_event.hpp"

namespace cellflow::detail {

// Carries events from any number of threads to one consumer. A thread appends to a block of its own, and hands the
// block to a moodycamel::ConcurrentQueue when the block is full. The consumer also reads the published part of a block
// that a thread still holds, so an event reaches the consumer even if its thread does nothing more.
//
// A thread that fills a block with plain spans of one run formats their row too, since there is only one consumer.
//
// Threads:  any number push, each through the Buffer that it has claimed. One calls sweep().
// Progress: push() is wait-free within a block and lock-free between blocks, until the queue is full.
// Memory:   `capacity` blocks, plus one for each Buffer. Under WhenFull::drop, the events that start and end runs
//           may take another `capacity` blocks.
class TraceQueue {
  struct Block;
  struct Token;

 public:
  static constexpr std::uint32_t block_events = 512;

  // The producer's side of the queue. One thread at a time holds a Buffer, through a Claim.
  class Buffer {
   public:
    Buffer();
    Buffer(const Buffer&) = delete;
    Buffer& operator=(const Buffer&) = delete;
    ~Buffer();

   private:
    friend class TraceQueue;

    // Only the holder uses these members, except that the consumer reads token_ once it has seen a sealed block.
    Block* block_ = nullptr;
    std::uint32_t room_ = 0;
    std::size_t detail_bytes_ = 0;
    std::optional<std::uint32_t> remote_thread_;
    std::unique_ptr<Token> token_;

    // The holder writes these members, and the consumer reads them.
    Atomic<Block*> visible_{nullptr};
    Atomic<std::uint64_t> sealed_{0};

    // Only the consumer uses this member.
    alignas(cache_line) std::uint64_t received_ = 0;
  };

  using Claim = ClaimList<Buffer>::Claim;

  // `row` is null, or holds all of the events already.
  using Consume = std::function<void(std::span<TraceEvent> events, std::uint32_t thread, const SpanRow* row)>;

  // `wake` asks the consumer for a sweep soon. It must not block.
  TraceQueue(std::size_t capacity_blocks, WhenFull when_full, std::function<void()> wake);
  TraceQueue(const TraceQueue&) = delete;
  TraceQueue& operator=(const TraceQueue&) = delete;
  ~TraceQueue();

  ClaimList<Buffer>& buffers() noexcept { return buffers_; }

  // Returns false if the event was dropped. A run_end event is never dropped, because the writer needs it to free the
  // run.
  bool push(const Claim& claim, TraceEvent&& event) noexcept {
    Buffer& buffer = *claim;
    if (buffer.room_ == 0 && !next_block(buffer, claim.index(), event)) [[unlikely]]
      return false;
    Block& block = *buffer.block_;
    --buffer.room_;
    const std::uint32_t size = block_events - buffer.room_;
    if (event.detail) [[unlikely]] {
      buffer.detail_bytes_ += event.detail->bytes();
      if (buffer.detail_bytes_ >= block_detail_bytes) buffer.room_ = 0;
    }
    block.events[size - 1] = std::move(event);
    block.published.store(size, std::memory_order_release);  // Release: pairs with the acquire in consume_new().
    return true;
  }

  // Attributes the buffer's events from now on to `thread`, which is a thread of another process.
  static void stand_in_for(const Claim& claim, std::uint32_t thread) noexcept {
    if (claim->remote_thread_ == thread) return;
    claim->remote_thread_ = thread;
    claim->room_ = 0;  // A block belongs to one thread, so the next push() must start a new block.
  }

  // Passes to `consume` every event that was pushed before the call and not yet consumed, and possibly some later
  // events. This is the barrier that a flush relies on. It counts the blocks of each buffer, because the queue keeps no
  // order between producers. `consume` must not throw.
  void sweep(const Consume& consume) noexcept;

  // Whether a new run may push its run_start event. A run_end event is never dropped, so refusing new runs is what
  // bounds the queue.
  bool admits_runs() const noexcept;

  // Whether so many blocks are queued that the consumer should not sleep.
  bool backlogged() const noexcept;

  // Returns how many events the queued blocks can hold. Relaxed: the count publishes nothing.
  std::size_t backlog() const noexcept { return queued_.load(std::memory_order_relaxed) * block_events; }

 private:
  static constexpr std::size_t block_detail_bytes = std::size_t{64} * 1024;

  struct Block {
    Atomic<std::uint32_t> published{0};
    std::uint32_t consumed = 0;  // used only by the consumer
    std::uint32_t thread = 0;    // set before the block becomes visible
    bool has_row = false;        // set before the block is sealed, as is `row`
    SpanRow row;
    std::array<TraceEvent, block_events> events;
  };

  struct Queues;

  bool next_block(Buffer& buffer, std::uint32_t thread, const TraceEvent& next) noexcept;
  bool try_next_block(Buffer& buffer, std::uint32_t thread, const TraceEvent& next);
  bool reserve_capacity(TraceEvent::Kind kind);
  bool try_reserve_capacity(std::size_t limit) noexcept;
  static void format(Buffer& buffer, const TraceEvent& next) noexcept;
  void seal(Buffer& buffer) noexcept;
  void receive_one(Buffer& buffer, const Consume& consume) noexcept;
  static void consume_new(Block& block, const SpanRow* whole_row, const Consume& consume) noexcept;

  const std::size_t capacity_;
  const std::size_t wake_at_;
  const WhenFull when_full_;
  const std::function<void()> wake_;
  const std::unique_ptr<Queues> queues_;
  ClaimList<Buffer> buffers_;  // declared after queues_, because the buffers' tokens point into the queues

  alignas(cache_line) Atomic<std::size_t> queued_{0};

  // These members are used only to make producers wait while the queue is full.
  std::mutex room_mutex_;
  std::condition_variable room_;
};

}  // namespace cellflow::detail
