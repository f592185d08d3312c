#pragma once

#include <cellflow/detail/atomic.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <memory>

#include "runtime/nodes/map.hpp"
#include "runtime/nodes/tile_gauge.hpp"
#include "runtime/nodes/tile_run.hpp"

namespace cellflow::detail {

// Runs the indices of one of a map's tasks in tiles, and puts their results into the map's lists.
//
// If another thread runs out of work during a tile of C++ functions, the tile is interrupted. Its rows are then
// completed one by one, so that the task can give some of them away, as it can when it has no tiles.
//
// Threads: one at a time.
class TiledRange {
 public:
  struct Progress {
    std::size_t finished = 0;  // how many indices have their results
    Value failure{};           // null, unless the index after those ends the map
  };

  explicit TiledRange(MapLoop& map) noexcept : map_(map) {}

  // Whether the last pure tile has covered this index, and may have finished it.
  bool has_covered(std::size_t index) const noexcept { return index < pure_end_; }

  // Whether an interrupted tile has done some work on this index.
  bool has_begun(std::size_t index) const noexcept { return index < begun_end_; }

  // Works on the indices from `first` on, but not beyond `end`. If it returns no progress and no failure, then `first`
  // must run by itself, unless has_begun() has become true for it.
  Progress advance(TaskRunner& runner, std::size_t first, std::size_t end, const Atomic<bool>& interrupt);

  // This task takes over some of the indices of `other`.
  void take_over_from(const TiledRange& other) noexcept;

  // Must be called at the end of each execution of the map.
  void forget() noexcept;

 private:
  TileRun& tile();
  Progress run_typed_tile(std::size_t first, std::size_t rows, const Atomic<bool>& interrupt);
  Progress collect_typed(std::size_t first, std::size_t rows) noexcept;
  void put_typed(std::size_t first, std::size_t from_row, std::size_t end_row);
  void run_pure_tile(TaskRunner& runner, std::size_t first, std::size_t rows);
  Progress pass_pure_rows(std::size_t first, std::size_t end) noexcept;

  MapLoop& map_;
  std::shared_ptr<TileRun> tile_;
  std::shared_ptr<const TileRun> interrupted_;
  std::size_t begun_end_ = 0;

  // These are for a pure body.
  TileGauge gauge_;
  std::size_t pure_first_ = 0;
  std::size_t pure_end_ = 0;
  RowFlags has_result_;
};

}  // namespace cellflow::detail
