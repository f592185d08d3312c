#pragma once

#include <algorithm>
#include <cellflow/detail/tile.hpp>
#include <cstddef>

namespace cellflow::detail {

// Chooses the size of the next pure tile from how the last ones went. The work on a row that leaves a tile is wasted,
// so where most rows leave, tiles are tried more and more rarely.
//
// Threads: one at a time.
class TileGauge {
 public:
  // Returns 0 if the next row should run by itself.
  std::size_t next_rows() const noexcept { return rows_to_skip_ != 0 ? 0 : rows_; }

  std::size_t rows_to_skip() const noexcept { return rows_to_skip_; }
  void note_rows_without_tile(std::size_t rows) noexcept { rows_to_skip_ -= std::min(rows, rows_to_skip_); }

  // The tile had `rows` rows, of which `finished` got their results.
  void note_tile(std::size_t rows, std::size_t finished) noexcept {
    if (finished * 4 >= rows) {
      rows_ = std::min(most_tile_rows, rows_ + (rows_ / 8) + 1);
      pause_ = shortest_pause;
      return;
    }
    if (rows < fewest_rows) return;  // So few say little about the rest.
    rows_to_skip_ = pause_;
    pause_ = std::min(pause_ * 2, longest_pause);
  }

  // A tile of `rows` rows has gone over its budget.
  void note_over_budget(std::size_t rows) noexcept {
    rows_ = std::max(fewest_rows, rows / 2);
    if (rows <= fewest_rows) note_tile(fewest_rows, 0);
  }

 private:
  static constexpr std::size_t fewest_rows = 4;
  static constexpr std::size_t shortest_pause = 64;
  static constexpr std::size_t longest_pause = 8192;

  std::size_t rows_ = most_tile_rows;
  std::size_t rows_to_skip_ = 0;
  std::size_t pause_ = shortest_pause;
};

}  // namespace cellflow::detail
