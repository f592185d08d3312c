#include "runtime/nodes/tiled_range.hpp"

#include <algorithm>
#include <cellflow/failure.hpp>
#include <utility>

namespace cellflow::detail {

TileRun& TiledRange::tile() {
  if (!tile_) tile_ = std::make_shared<TileRun>(map_.run(), map_.node(), map_.outer_view());
  return *tile_;
}

TiledRange::Progress TiledRange::advance(TaskRunner& runner, std::size_t first, std::size_t end,
                                         const Atomic<bool>& interrupt) {
  if (has_begun(first)) {
    // An earlier row has failed and will end the map, so this one needs no result.
    if (first >= interrupted_->end_index()) return {.finished = 1};
    tile().complete(*interrupted_, first);
    return collect_typed(first, 1);
  }
  if (has_covered(first)) return pass_pure_rows(first, end);
  const std::size_t rows = std::min(end - first, tile().capacity());
  if (map_.compound().tile_form == TileForm::once) return run_typed_tile(first, rows, interrupt);
  if (gauge_.next_rows() == 0) {
    gauge_.note_rows_without_tile(1);
    return {};
  }
  run_pure_tile(runner, first, std::min(rows, gauge_.next_rows()));
  return pass_pure_rows(first, end);
}

void TiledRange::take_over_from(const TiledRange& other) noexcept {
  interrupted_ = other.interrupted_;
  begun_end_ = other.begun_end_;
  pure_first_ = other.pure_first_;
  pure_end_ = other.pure_end_;
  has_result_ = other.has_result_;
}

void TiledRange::forget() noexcept {
  interrupted_.reset();
  begun_end_ = 0;
  pure_end_ = 0;
}

TiledRange::Progress TiledRange::run_typed_tile(std::size_t first, std::size_t rows, const Atomic<bool>& interrupt) {
  const std::vector<ListSource>& lists = map_.compound().lists;
  for (std::size_t i = 0; i < lists.size(); ++i) {
    const void* const list = ValueAccess::box(lists[i].list.in(map_.outer_view().levels))->object();
    lists[i].reader->tile.copy(list, first, tile_->items(i).first(rows));
  }
  rows = tile_->rows_that_fit(rows);
  if (rows == 0) return {};
  if (tile_->run(rows, first, &interrupt)) return collect_typed(first, rows);
  begun_end_ = first + rows;
  interrupted_ = std::move(tile_);
  return {};
}

// Puts the results of the rows from `from_row` up to `end_row`, none of which has failed.
void TiledRange::put_typed(std::size_t first, std::size_t from_row, std::size_t end_row) {
  LoopResults& results = map_.results();
  for (std::size_t list = 0; list < results.lists(); ++list) {
    const Column column = tile_->result(list).from(from_row);
    put_datums(results.writer(list), first + from_row, column, end_row - from_row, tile_->memory(),
               tile_->is_made_for_result(list));
  }
}

TiledRange::Progress TiledRange::collect_typed(std::size_t first, std::size_t rows) noexcept {
  Progress progress;
  try {
    while (progress.finished < rows && progress.failure.is_null()) {
      std::size_t failed_row = tile_->has_marks() ? progress.finished : rows;
      while (failed_row < rows && !tile_->mark(failed_row).is_mark()) ++failed_row;
      put_typed(first, progress.finished, failed_row);
      progress.finished = failed_row;
      if (failed_row == rows) break;
      const Value& failure = tile_->mark(failed_row).value();
      const auto& details = read<Failure>(failure);
      if (details.kind() == Failure::Kind::failed && map_.results().put_failure(first + failed_row, details)) {
        ++progress.finished;
      } else {
        progress.failure = failure;
      }
    }
  } catch (...) {
    progress.failure = current_failure(map_.run().plan, map_.index(), map_.outer_view());
  }
  tile_->clear();
  return progress;
}

void TiledRange::run_pure_tile(TaskRunner& runner, std::size_t first, std::size_t rows) {
  const std::vector<ListSource>& lists = map_.compound().lists;
  for (std::size_t i = 0; i < lists.size(); ++i) {
    const List& items = read<List>(lists[i].list.in(map_.outer_view().levels));
    for (std::size_t row = 0; row < rows; ++row) tile_->items(i)[row] = plain_datum(items[first + row]);
  }
  pure_first_ = first;
  pure_end_ = first + rows;
  has_result_.reset();
  try {
    if (!tile_->run(rows, first)) throw TileOverBudget();
    for (std::size_t row = 0; row < rows; ++row) {
      if (tile_->has_marks() && tile_->mark(row).is_mark()) continue;
      if (map_.results().lists() != 0)
        map_.results().writer(0).put(first + row, value_of(tile_->result(0)[row], tile_->memory()));
      has_result_.set(row);
    }
    gauge_.note_tile(rows, has_result_.count());
    tile_->add_to_trace(runner, ~has_result_);
  } catch (const TileOverBudget&) {
    has_result_.reset();
    gauge_.note_over_budget(rows);
  }
  tile_->clear();
}

// Counts the indices from `first` on that the last pure tile has finished.
TiledRange::Progress TiledRange::pass_pure_rows(std::size_t first, std::size_t end) noexcept {
  std::size_t index = first;
  while (index < std::min(end, pure_end_) && has_result_[index - pure_first_]) ++index;
  return {.finished = index - first};
}

}  // namespace cellflow::detail
