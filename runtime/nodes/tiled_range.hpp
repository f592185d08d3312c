#pragma once

#include <cellflow/detail/atomic.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <memory>

#include "runtime/nodes/map.hpp"

namespace cellflow::detail {

// Runs the indices of one of a map's tasks in tiles, and puts their results into the map's lists.
//
// Threads: one at a time.
class TiledRange {
 public:
  struct Progress {
    std::size_t finished = 0;  // how many indices have their results
    Value failure{};           // null, unless the index after those ends the map
    bool runs_alone = false;   // whether the first index must run without a tile
  };

  // The map must have a tile_form.
  static std::unique_ptr<TiledRange> make(MapLoop& map);

  TiledRange() = default;
  TiledRange(const TiledRange&) = delete;
  TiledRange& operator=(const TiledRange&) = delete;
  virtual ~TiledRange() = default;

  // Whether an earlier tile has done work on this index. If so, only advance() may go on with it.
  virtual bool has_begun(std::size_t index) const noexcept = 0;

  // Works on the indices from `first` on, but not beyond `end`.
  virtual Progress advance(TaskRunner& runner, std::size_t first, std::size_t end, const Atomic<bool>& interrupt) = 0;

  // This task takes over some of the indices of `other`, which belongs to the same map.
  virtual void take_over_from(const TiledRange& other) noexcept = 0;

  // Must be called at the end of each execution of the map.
  virtual void forget() noexcept = 0;
};

}  // namespace cellflow::detail
