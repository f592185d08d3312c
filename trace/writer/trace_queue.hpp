#pragma once

#include <array>
#include <cellflow/detail/atomic.hpp>
#include <cellflow/tracer.hpp>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>

#include "state/containers/claim_list.hpp"
#include "trace/store/trace_event.hpp"

namespace cellflow::detail {

// Carries records from any number of threads to one consumer. A thread appends to a block of its own, and hands it
// to a moodycamel::ConcurrentQueue when it is full. The consumer also reads the published part of a block that a
// thread still holds, so no record waits for its thread to do anything.
//
// Threads:  any number push, each through the Buffer that it has claimed. One calls sweep().
// Progress: push() is wait-free within a block and lock-free between blocks, until the queue is full.
// Memory:   `capacity` blocks, plus one for each Buffer. Under WhenFull::drop, runs' records may take as many again.
class TraceQueue {
  struct Block;
  struct Token;

 public:
  static constexpr std::uint32_t block_events = 512;

  class Buffer {
   public:
    Buffer();
    Buffer(const Buffer&) = delete;
    Buffer& operator=(const Buffer&) = delete;
    ~Buffer();

   private:
    friend class TraceQueue;

    // The holder's alone, but for the token, which the consumer reads once it has seen a sealed block.
    Block* block_ = nullptr;
    std::uint32_t room_ = 0;
    std::size_t detail_bytes_ = 0;
    std::optional<std::uint32_t> stands_in_for_;
    std::unique_ptr<Token> token_;

    // Written by the holder, read by the consumer.
    Atomic<Block*> visible_{nullptr};
    Atomic<std::uint64_t> sealed_{0};

    // The consumer's alone.
    alignas(cache_line) std::uint64_t received_ = 0;
  };

  using Claim = ClaimList<Buffer>::Claim;
  using Consume = std::function<void(std::span<TraceEvent> records, std::uint32_t thread)>;

  // `wake` asks the consumer for a sweep soon. It must not block.
  TraceQueue(std::size_t capacity_blocks, WhenFull when_full, std::function<void()> wake);
  TraceQueue(const TraceQueue&) = delete;
  TraceQueue& operator=(const TraceQueue&) = delete;
  ~TraceQueue();

  ClaimList<Buffer>& buffers() noexcept { return buffers_; }

  // False if the record was dropped. A run's end never is: the writer could not free the run otherwise.
  bool push(const Claim& claim, TraceEvent&& record) noexcept {
    Buffer& buffer = *claim;
    if (buffer.room_ == 0 && !next_block(buffer, claim.index(), record.kind)) [[unlikely]]
      return false;
    Block& block = *buffer.block_;
    const std::uint32_t size = block_events - --buffer.room_;
    if (record.detail) [[unlikely]] {
      buffer.detail_bytes_ += record.detail->bytes();
      if (buffer.detail_bytes_ >= block_detail_bytes) buffer.room_ = 0;
    }
    block.records[size - 1] = std::move(record);
    block.published.store(size, std::memory_order_release);  // Release: pairs with the acquire in consume_new().
    return true;
  }

  // From now on, the buffer's records are those of this thread, which is in another process.
  static void stand_in_for(const Claim& claim, std::uint32_t thread) noexcept {
    if (std::exchange(claim->stands_in_for_, thread) != thread) claim->room_ = 0;
  }

  // Gives `consume` every record that was pushed before the call and not given yet, and perhaps some later ones.
  // This is the flush barrier: it counts each buffer's blocks, since the queue has no order between producers.
  // `consume` must not throw.
  void sweep(const Consume& consume) noexcept;

  // Whether a new run may push its start. Since its end is never dropped, refusing runs is what bounds the queue.
  bool admits_runs() const noexcept;

  // Whether enough has gathered that the consumer should not sleep.
  bool backlogged() const noexcept;

  // The room that full blocks take. Relaxed: a count.
  std::size_t backlog() const noexcept { return queued_.load(std::memory_order_relaxed) * block_events; }

 private:
  static constexpr std::size_t block_detail_bytes = std::size_t{64} * 1024;

  struct Block {
    Atomic<std::uint32_t> published{0};
    std::uint32_t consumed = 0;  // the consumer's alone
    std::uint32_t thread = 0;    // set before the block becomes visible
    std::array<TraceEvent, block_events> records;
  };

  struct Queues;

  bool next_block(Buffer& buffer, std::uint32_t thread, TraceEvent::Kind kind) noexcept;
  bool try_next_block(Buffer& buffer, std::uint32_t thread, TraceEvent::Kind kind);
  bool reserve_place(TraceEvent::Kind kind);
  bool try_reserve_place(std::size_t limit) noexcept;
  void seal(Buffer& buffer) noexcept;
  void receive_one(Buffer& buffer, const Consume& consume) noexcept;
  static void consume_new(Block& block, const Consume& consume) noexcept;

  const std::size_t capacity_;
  const std::size_t wake_at_;
  const WhenFull when_full_;
  const std::function<void()> wake_;
  const std::unique_ptr<Queues> queues_;
  ClaimList<Buffer> buffers_;  // after the queues, which their tokens point into

  alignas(cache_line) Atomic<std::size_t> queued_{0};

  // Back-pressure only.
  std::mutex room_mutex_;
  std::condition_variable room_;
};

}  // namespace cellflow::detail
