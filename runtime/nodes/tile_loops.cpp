// The part of TileRun that runs the loops inside a tile's body.
#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <utility>

#include "runtime/graph/tiling.hpp"
#include "runtime/nodes/compound_task.hpp"
#include "runtime/nodes/tile_run.hpp"

namespace cellflow::detail {

// One execution of a map, a for_each or a while_loop, for all the rows that reach it.
//
// While the loop runs, its outputs hold each row's progress: the lists of yields so far, and the carried values. The
// first output gets a mark if the row drops out.
class TileRun::InnerLoop {
 public:
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): admit() fills in the arrays for each row that is used
  InnerLoop(TileRun& tile, std::uint32_t node) noexcept
      : tile_(tile),
        index_(node),
        node_(tile.plan_.nodes[node]),
        loop_(*node_.compound),
        body_(tile.plan_.blocks[loop_.blocks.back()]),
        level_(tile.level_),
        lists_(loop_.writers.size()) {}

  void run(Rows rows) {
    RowSet active;
    active.select(rows, [&](std::size_t row) { return admit(row); });
    start_carried(active);
    for (std::size_t round = 0; !active.empty(); ++round) run_round(active, round);
    if (tile_.pure_ || tile_.map_left_as_datums_ == &node_) return;
    for (const TileRow row : tile_.still_wanted(rows)) {
      if (!output(0)[row].is_mark()) finish_typed_lists(row);
    }
  }

 private:
  // A round counts against the tile's budget as this many bytes for each node, and a sixteenth of that for each row.
  static constexpr std::size_t work_of_step = 64;

  bool is_while() const noexcept { return node_.kind == NodeKind::while_loop; }
  Datum* output(std::size_t index) const noexcept { return tile_.cells(level_, node_.first_output + index); }

  // Returns the length of the row's lists, or nullopt if they cannot be iterated in a pure tile.
  std::optional<std::size_t> pure_size(std::size_t row) const noexcept {
    std::optional<std::size_t> size;
    for (const ListSource& source : loop_.lists) {
      Datum room;
      const std::optional<ListItems> items = ListItems::of(tile_.column(source.list, room)[row]);
      if (!items || items->size() > longest_loop_in_tile || (size && *size != items->size())) return std::nullopt;
      size = items->size();
    }
    return size;
  }

  std::size_t typed_size(std::size_t row) const {
    return common_list_size(tile_.plan_, node_, [&](const ListSource& source) {
      Datum room;
      return source.reader->tile.size(tile_.column(source.list, room)[row].object());
    });
  }

  void make_room(std::size_t row, std::size_t size) {
    sizes_[row] = static_cast<std::uint32_t>(size);
    output(0)[row] = Datum();
    for (std::size_t i = 0; i < lists_; ++i)
      output(i)[row] = Datum::pointing_at(Datum::Kind::list, tile_.memory_.datums(size).data(), size);
  }

  // Copies the row's lists, one after another.
  void copy_typed_items(std::size_t row) {
    const std::span<Datum> items = tile_.memory_.datums(loop_.lists.size() * sizes_[row]);
    typed_items_[row] = items.data();
    for (std::size_t i = 0; i < loop_.lists.size(); ++i) {
      Datum room;
      const void* const list = tile_.column(loop_.lists[i].list, room)[row].object();
      loop_.lists[i].reader->tile.copy(list, 0, items.subspan(i * sizes_[row], sizes_[row]));
    }
  }

  // Returns whether the loop can start in this row.
  bool admit(std::size_t row) {
    if (tile_.pure_) {
      // The list that a while_loop yields has room for all the iterations that a tile allows.
      const std::optional<std::size_t> size = is_while() ? longest_loop_in_tile : pure_size(row);
      if (size) make_room(row, *size);
      if (!size) tile_.mark_unknown(node_, row);
      return size.has_value();
    }
    try {
      make_room(row, typed_size(row));
      copy_typed_items(row);
      return true;
    } catch (...) {
      tile_.mark_failed(index_, row, /*cancelled=*/false);
      return false;
    }
  }

  void start_carried(Rows rows) const noexcept {
    for (std::size_t i = 0; i < loop_.starts.size(); ++i) {
      Datum room;
      const Column starts = tile_.column(loop_.starts[i], room);
      for (const TileRow row : rows) output(lists_ + i)[row] = starts[row];
    }
  }

  // Leaves in `active` the rows that have completed the round.
  void run_round(RowSet& active, std::size_t round) {
    if (!is_while()) active.select(tile_.still_wanted(active), [&](std::size_t row) { return round < sizes_[row]; });
    if (active.empty()) return;
    tile_.memory_.spend((body_.steps.size() + 1) * work_of_step * (Rows(active).size() + 16) / 16);
    publish_variables(active, round);
    tile_.level_ = level_ + 1;
    tile_.path_[tile_.position_in_path(level_ + 1)] = round;
    if (is_while()) test_condition(active, round);
    tile_.run_block(body_, active, output(0));
    collect(active, round);
    tile_.level_ = level_;
  }

  void publish_variables(Rows rows, std::size_t round) const noexcept {
    for (std::size_t i = 0; i < loop_.lists.size(); ++i) {
      Datum room;
      const Column lists = tile_.column(loop_.lists[i].list, room);
      Datum* const items = tile_.cells(level_ + 1, i);
      if (tile_.pure_) {
        for (const TileRow row : rows) items[row] = ListItems::of(lists[row]).value_or(ListItems())[round];
      } else {
        for (const TileRow row : rows) items[row] = typed_items_[row][(i * sizes_[row]) + round];
      }
    }
    for (std::size_t i = 0; i < loop_.carried_slots.size(); ++i) {
      Datum* const carried = tile_.cells(level_ + 1, loop_.carried_slots[i]);
      for (const TileRow row : rows) carried[row] = output(lists_ + i)[row];
    }
  }

  // A row that reaches the loop's limit or the tile's runs by itself, and the loop decides there what follows.
  void test_condition(RowSet& active, std::size_t round) {
    const Block& test = tile_.plan_.blocks[loop_.blocks[0]];
    tile_.run_block(test, active, output(0));
    Datum room;
    const Column holds = tile_.column(test.results[0], room);
    const bool at_limit = round == longest_loop_in_tile || round >= loop_.while_options.max_iterations;
    active.select(active, [&](std::size_t row) {
      if (!holds[row].boolean()) {
        for (std::size_t i = 0; i < lists_; ++i) output(i)[row].size = static_cast<std::uint32_t>(round);
        return false;
      }
      if (at_limit) {
        output(0)[row] = Datum::unknown();
        tile_.has_marks_ = true;
      }
      return !at_limit;
    });
  }

  // The body's results are what it yields, and then what it carries.
  void collect(Rows rows, std::size_t round) const noexcept {
    for (std::size_t i = 0; i < body_.results.size(); ++i) {
      Datum room;
      const Column results = tile_.column(body_.results[i], room);
      Datum* const outputs = output(i);
      if (i < lists_) {
        for (const TileRow row : rows) own_items(outputs[row], round + 1).back() = results[row];
      } else {
        for (const TileRow row : rows) outputs[row] = results[row];
      }
    }
  }

  // A C++ function takes a list as a vector, which the map's own ListWriters make.
  void finish_typed_lists(std::size_t row) noexcept {
    const auto position = std::ranges::find(tile_.inner_maps_, &node_) - tile_.inner_maps_.begin();
    LoopResults& results = *tile_.inner_results_[static_cast<std::size_t>(position)];
    try {
      for (std::size_t i = 0; i < lists_; ++i) {
        ListWriter& writer = results.writer(i);
        writer.resize(sizes_[row]);
        put_datums(writer, 0, Column(output(i)[row].address<Datum>()), sizes_[row], tile_.memory_);
        output(i)[row] = Datum::holding(tile_.memory_.keep(writer.finish()));
      }
    } catch (...) {
      results.discard();
      tile_.mark_failed(index_, row, /*cancelled=*/false);
    }
  }

  TileRun& tile_;
  const std::uint32_t index_;
  const PlanNode& node_;
  const Compound& loop_;
  const Block& body_;
  const std::size_t level_;  // the level around the loop
  const std::size_t lists_;  // how many lists the loop yields
  std::array<std::uint32_t, most_tile_rows> sizes_;
  std::array<const Datum*, most_tile_rows> typed_items_;
};

void TileRun::run_loop(std::uint32_t node, Rows rows) { InnerLoop(*this, node).run(rows); }

}  // namespace cellflow::detail
