// The ends of a stream of chunks. Such a stream suits items that come as blocks of bytes, and whose results leave as
// blocks of bytes: the run's threads find the items and gather the results, and its two ends only read and write
// blocks.
#pragma once

#include <cellflow/detail/tile.hpp>
#include <cellflow/failure.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <stop_token>

namespace cellflow::detail {

// The results of consecutive items of one chunk. Each call that adds any is for the next items.
//
// Threads: one at a time.
class ResultBlock {
 public:
  ResultBlock() = default;
  ResultBlock(const ResultBlock&) = delete;
  ResultBlock& operator=(const ResultBlock&) = delete;
  virtual ~ResultBlock() = default;

  // These copy what they are given. add_from_tile() takes the first `count` rows of `results`.
  virtual void add(const Datum& result) = 0;
  virtual void add_from_tile(Column results, std::size_t count) = 0;
  virtual void add_failure(const Failure& failure) = 0;

  virtual std::size_t bytes() const noexcept = 0;

  // Is called on the blocking pool, for one block at a time, in the order of the items. The chunk may be gone by then.
  virtual void write(const std::stop_token& stop) = 0;
};

// Items that were read together. The stream calls split() and then admit(), and after that only the const functions.
class ItemChunk {
 public:
  ItemChunk() = default;
  ItemChunk(const ItemChunk&) = delete;
  ItemChunk& operator=(const ItemChunk&) = delete;
  virtual ~ItemChunk() = default;

  // Does as much of finding the items as does not depend on earlier chunks. Many chunks are split at once.
  virtual void split() = 0;

  // Does the rest, for one chunk at a time, in their order. It may leave its last items to a new chunk, which it
  // returns.
  virtual std::unique_ptr<ItemChunk> admit() = 0;

  virtual std::size_t size() const noexcept = 0;
  virtual std::size_t bytes() const noexcept = 0;

  // The index that is the item's context. Indices rise through the stream.
  virtual std::uint64_t index(std::size_t item) const noexcept = 0;

  // These give the body its item: as a Value, or as the Datums of the items from `first` on.
  virtual Value value(std::size_t item) const = 0;
  virtual void point_at(std::size_t first, std::span<Datum> items) const noexcept = 0;

  virtual std::unique_ptr<ResultBlock> start_results(std::size_t first) const = 0;
};

// read() and flush() are called on the blocking pool, and each by one thread at a time.
class ChunkEnds {
 public:
  // Returns null at the end.
  virtual std::unique_ptr<ItemChunk> read(const std::stop_token& stop) = 0;

  // Is called after a series of blocks has been written, and before the stream waits for more.
  virtual void flush(const std::stop_token& stop) = 0;

  // Whether a block may refuse to be written because items have failed. If so, items that wait, and so may cost money
  // or have effects, do not run far ahead of the block that is written next.
  virtual bool may_stop_at_a_failure() const noexcept { return false; }

 protected:
  ~ChunkEnds() = default;
};

// The input of a plan that has a stream of chunks. The ends must outlive the run.
struct ChunkInput {
  ChunkEnds* ends;
};

}  // namespace cellflow::detail
