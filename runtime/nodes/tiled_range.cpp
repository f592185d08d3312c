#include "runtime/nodes/tiled_range.hpp"

#include <algorithm>
#include <cellflow/failure.hpp>
#include <utility>

#include "runtime/nodes/tile_gauge.hpp"
#include "runtime/nodes/tile_run.hpp"

namespace cellflow::detail {
namespace {

// For a body of C++ functions. If another thread runs out of work, the tile is interrupted. Its rows are then completed
// one by one, so that the task can give some of them away, as it can when it has no tiles.
class TypedRange final : public TiledRange {
 public:
  explicit TypedRange(MapLoop& map) noexcept : map_(map) {}

  bool has_begun(std::size_t index) const noexcept override { return index < begun_end_; }

  Progress advance(TaskRunner& /*runner*/, std::size_t first, std::size_t end, const Atomic<bool>& interrupt) override {
    // An earlier row has failed and will end the map, so this one needs no result.
    if (has_begun(first) && first >= interrupted_->end_index()) return {.finished = 1};
    if (!tile_) make_tile();
    if (!has_begun(first)) return run_tile(first, std::min(end - first, tile_->capacity()), interrupt);
    tile_->complete(*interrupted_, first);
    return collect(first, 1);
  }

  void take_over_from(const TiledRange& other) noexcept override {
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-static-cast-downcast): all the ranges of a map are of one class
    const auto& giver = static_cast<const TypedRange&>(other);
    interrupted_ = giver.interrupted_;
    begun_end_ = giver.begun_end_;
  }

  void forget() noexcept override {
    interrupted_.reset();
    begun_end_ = 0;
  }

 private:
  void make_tile() {
    tile_ = std::make_shared<TileRun>(map_.run(), map_.node(), map_.outer_view());
    const LoopResults& results = map_.results();
    puts_numbers_ = results.lists() == 1 && results.writer(0).takes_numbers() && tile_->leave_result_as_datums();
  }

  Progress run_tile(std::size_t first, std::size_t rows, const Atomic<bool>& interrupt) {
    const std::vector<ListSource>& lists = map_.compound().lists;
    for (std::size_t i = 0; i < lists.size(); ++i) {
      const void* const list = ValueAccess::box(lists[i].list.in(map_.outer_view().levels))->object();
      lists[i].reader->tile.copy(list, first, tile_->items(i).first(rows));
    }
    rows = tile_->rows_that_fit(rows);
    if (rows == 0) return {.runs_alone = true};
    if (tile_->run(rows, first, &interrupt)) return collect(first, rows);
    begun_end_ = first + rows;
    interrupted_ = std::move(tile_);
    return {};
  }

  // Puts the results of the rows from `from_row` up to `end_row`, none of which has failed.
  void put_results(std::size_t first, std::size_t from_row, std::size_t end_row) {
    const LoopResults& results = map_.results();
    if (puts_numbers_) {
      const Column lists = tile_->result(0);
      for (std::size_t row = from_row; row != end_row; ++row)
        results.writer(0).put_numbers(first + row, lists[row].items());
      return;
    }
    for (std::size_t list = 0; list < results.lists(); ++list) {
      put_datums(results.writer(list), first + from_row, tile_->result(list).from(from_row), end_row - from_row,
                 tile_->memory(), list == 0 && tile_->has_own_list_as_result());
    }
  }

  Progress collect(std::size_t first, std::size_t rows) noexcept {
    Progress progress;
    try {
      while (progress.finished < rows && progress.failure.is_null()) {
        const std::size_t failed_row = tile_->next_marked_row(progress.finished, rows);
        put_results(first, progress.finished, failed_row);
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

  MapLoop& map_;
  std::shared_ptr<TileRun> tile_;
  bool puts_numbers_ = false;
  std::shared_ptr<const TileRun> interrupted_;
  std::size_t begun_end_ = 0;
};

// For the body of a workflow's map. A tile puts the results of the rows that it can finish, and the others run alone.
class PureRange final : public TiledRange {
 public:
  explicit PureRange(MapLoop& map) noexcept : map_(map) {}

  bool has_begun(std::size_t index) const noexcept override { return index < last_tile_.end; }

  Progress advance(TaskRunner& runner, std::size_t first, std::size_t end, const Atomic<bool>& /*interrupt*/) override {
    if (!has_begun(first)) {
      if (gauge_.next_rows() == 0) {
        gauge_.note_rows_without_tile(1);
        return {.runs_alone = true};
      }
      if (!tile_) tile_ = std::make_unique<TileRun>(map_.run(), map_.node(), map_.outer_view());
      run_tile(runner, first, std::min({end - first, tile_->capacity(), gauge_.next_rows()}));
    }
    std::size_t index = first;
    while (index < std::min(end, last_tile_.end) && last_tile_.has_result[index - last_tile_.first]) ++index;
    return {.finished = index - first, .runs_alone = index == first};
  }

  void take_over_from(const TiledRange& other) noexcept override {
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-static-cast-downcast): all the ranges of a map are of one class
    last_tile_ = static_cast<const PureRange&>(other).last_tile_;
  }

  void forget() noexcept override { last_tile_.end = 0; }

 private:
  struct LastTile {
    std::size_t first = 0;
    std::size_t end = 0;
    RowFlags has_result{};
  };

  void run_tile(TaskRunner& runner, std::size_t first, std::size_t rows) {
    const std::vector<ListSource>& lists = map_.compound().lists;
    for (std::size_t i = 0; i < lists.size(); ++i) {
      const List& items = read<List>(lists[i].list.in(map_.outer_view().levels));
      for (std::size_t row = 0; row < rows; ++row) tile_->items(i)[row] = plain_datum(items[first + row]);
    }
    last_tile_ = {.first = first, .end = first + rows};
    try {
      if (!tile_->run(rows, first)) throw TileOverBudget();
      put_results(first, rows);
      gauge_.note_tile(rows, last_tile_.has_result.count());
      tile_->add_to_trace(runner, ~last_tile_.has_result);
    } catch (const TileOverBudget&) {
      last_tile_.has_result.reset();
      gauge_.note_over_budget(rows);
    }
    tile_->clear();
  }

  void put_results(std::size_t first, std::size_t rows) {
    const LoopResults& results = map_.results();
    for (std::size_t row = 0; row < rows; ++row) {
      const bool is_marked = tile_->next_marked_row(row, row + 1) == row;
      if (is_marked) continue;
      if (results.lists() != 0) results.writer(0).put(first + row, value_of(tile_->result(0)[row], tile_->memory()));
      last_tile_.has_result.set(row);
    }
  }

  MapLoop& map_;
  std::unique_ptr<TileRun> tile_;
  TileGauge gauge_;
  LastTile last_tile_;
};

}  // namespace

std::unique_ptr<TiledRange> TiledRange::make(MapLoop& map) {
  if (map.compound().tile_form == TileForm::once) return std::make_unique<TypedRange>(map);
  return std::make_unique<PureRange>(map);
}

}  // namespace cellflow::detail
