// The two ways in which a stream of chunks runs a range of items. Both leave an account of the whole range in `parts`.
#pragma once

#include <cellflow/value.hpp>
#include <cstddef>
#include <vector>

#include "runtime/nodes/chunk_work.hpp"
#include "runtime/nodes/compound_task.hpp"
#include "runtime/nodes/iteration.hpp"
#include "runtime/nodes/tile_gauge.hpp"
#include "runtime/nodes/tile_run.hpp"

namespace cellflow::detail {

// Runs a range in tiles, and leaves the rows that drop out to run by themselves.
//
// Threads: one at a time.
class ChunkTiles {
 public:
  explicit ChunkTiles(const CompoundTask& stream) : tile_(stream.run(), stream.node(), stream.outer_view()) {}

  void run(TaskRunner& runner, const ChunkWork::Range& range, std::vector<ChunkWork::Part>& parts);

 private:
  void run_tile(TaskRunner& runner, const ItemChunk& items, std::size_t first, std::size_t rows,
                std::vector<ChunkWork::Part>& parts);

  TileRun tile_;
  TileGauge gauge_;
};

// Runs a range one item after another, in a frame of its own.
//
// Threads: one at a time.
class ChunkSingles {
 public:
  ChunkSingles(const CompoundTask& stream, const Cutoff& cutoff);

  void begin(const ChunkWork::Chore& chore) noexcept;

  // Returns null when it has done as much of the range as one chore should. It may instead return a task, which later
  // resumes `parent`, and the call must then be repeated.
  Task* proceed(TaskRunner& runner, Task& parent, std::vector<ChunkWork::Part>& parts);

  // Returns the cancellation that has kept an item from finishing, or null.
  Value take_cancellation() noexcept { return std::move(cancellation_); }

 private:
  void collect(std::vector<ChunkWork::Part>& parts);

  const CompoundTask& stream_;
  Iteration iteration_;
  BlockRun body_;
  const ChunkWork::Range* range_ = nullptr;
  ChunkWork::Loan* loan_ = nullptr;
  std::size_t next_ = 0;
  Ticks start_ = 0;
  bool is_in_body_ = false;
  Value cancellation_;
};

}  // namespace cellflow::detail
