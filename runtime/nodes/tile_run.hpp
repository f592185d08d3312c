#pragma once

#include <cellflow/detail/tile.hpp>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "runtime/graph/frame_view.hpp"
#include "runtime/graph/plan_data.hpp"
#include "runtime/graph/tile_data.hpp"
#include "runtime/graph/tile_memory.hpp"
#include "runtime/nodes/active_run.hpp"
#include "runtime/nodes/loop_results.hpp"
#include "runtime/nodes/tile_tally.hpp"

namespace cellflow::detail {

// Runs the body of a loop on one tile after another, each node over all the rows that reach it.
//
// A branch splits the rows among its arms. A loop inside the body runs in rounds: round k is iteration k of every row
// that has one. So a row keeps its number throughout, and an inner body reads the outer columns where they are.
//
// A row that has no value for a variable has a mark there (see Datum), which the node's successors inherit.
//
// Threads: one at a time.
class TileRun {
 public:
  // `loop` is a map or a stream that has a tile_form, and `outer` is the context around it.
  TileRun(const ActiveRun& run, const PlanNode& loop, const FrameView& outer);

  std::size_t capacity() const noexcept { return capacity_; }

  // The caller fills in the items of each of the loop's lists before it calls run().
  std::span<Datum> items(std::size_t list) noexcept { return {cells(own_level_, list), capacity_}; }

  // For a C++ loop, returns how many of the first `rows` come before the first one that must run by itself.
  std::size_t rows_that_fit(std::size_t rows) noexcept;

  // Runs the body for the first `rows` rows, whose contexts count up from `first_index`. Returns false if the tile was
  // given up, so that no row has a result. That happens to a pure body that is stopped or goes over its budget, and to
  // a C++ body once `interrupt` is set.
  //
  // The results stay valid until clear(). Unless the loop collects failures, no row after a failed one has a result.
  bool run(std::size_t rows, std::uint64_t first_index, const Atomic<bool>* interrupt = nullptr) noexcept;

  // Completes one iteration of an interrupted tile, as the only row of this one. No function is called a second time.
  // Any number of threads may share `interrupted`, which must outlive the results.
  void complete(const TileRun& interrupted, std::uint64_t index) noexcept;

  // Returns the index after that of the last row that still matters.
  std::uint64_t end_index() const noexcept { return first_index_ + end_row_; }

  // Returns the first row from `row` up to `end` that has a mark instead of its results, or `end` if there is none.
  std::size_t next_marked_row(std::size_t row, std::size_t end) const noexcept;
  const Datum& mark(std::size_t row) const noexcept { return marks_[row]; }

  // Returns a column of the body's results, or of nulls if it has no such result. It is valid until the next call.
  Column result(std::size_t index) noexcept {
    result_room_ = Datum();
    return index < body_.results.size() ? column(body_.results[index], result_room_) : Column::repeating(result_room_);
  }

  // Whether the body's only result is a list that a C++ map in the body has made.
  bool has_own_list_as_result() const noexcept { return map_that_makes_result() != nullptr; }

  // Asks for that list as a Datum of the kind `list`, which spares making a vector of it. Returns false if some node
  // needs the vector.
  bool leave_result_as_datums() noexcept;

  TileMemory& memory() noexcept { return memory_; }

  // If the run traces totals, adds what the tile has done to them, except for the rows in `left`.
  void add_to_trace(TaskRunner& runner, const RowFlags& left) {
    if (run_.spans != nullptr) tally_.add_to_trace(*run_.spans, runner, left);
  }

  // Frees what the tile's Datums point to.
  void clear() noexcept { memory_.clear(); }

 private:
  class InnerLoop;

  // The call that would have come next.
  struct Interruption {
    std::uint32_t node;
    std::size_t row;
  };

  Datum* cells(std::size_t level, std::size_t slot) noexcept {
    return frames_[level - own_level_] + (slot * capacity_);
  }
  Datum* outputs_of(const PlanNode& node) noexcept { return cells(level_, node.first_output); }
  std::uint32_t slots_in(const Compound& loop) const noexcept { return plan_.schema.scopes[loop.scope].slots; }

  // `room` holds the Datum of a variable from outside the loop.
  Column column(const Operand& operand, Datum& room) noexcept;

  void prepare(const Block& block);
  const PlanNode* map_that_makes_result() const noexcept;
  bool run_body() noexcept;
  Rows still_wanted(Rows rows) const noexcept;

  // Leaves in `rows` those that have the block's results. The others get their mark in the column `marks`.
  void run_block(const Block& block, RowSet& rows, Datum* marks);
  void run_step(const Step& step, Rows rows);
  void run_function(const Step& step, Rows rows);
  void call_pure(const PlanNode& node, TileCall& call);
  void call_once(std::uint32_t node, TileCall& call) noexcept;
  void run_branch(const PlanNode& node, Rows rows);
  void run_loop(std::uint32_t node, Rows rows);
  void copy_results(const Block& block, const PlanNode& node, Rows rows) noexcept;
  Datum first_mark(const Block& block, std::size_t row) noexcept;

  // Returns where the index of the loop at this level stands in a context.
  std::size_t position_in_path(std::size_t level) const noexcept { return outer_.path.size() + level - own_level_; }

  // Each of these marks the node's first output in `row`.
  void mark_unknown(const PlanNode& node, std::size_t row) noexcept;
  void mark_failed(std::uint32_t node, std::size_t row, bool cancelled) noexcept;

  const ActiveRun& run_;
  const PlanData& plan_;
  const PlanNode& loop_;
  const Block& body_;
  const FrameView& outer_;
  const bool pure_;
  const std::size_t capacity_;
  const std::size_t own_level_;

  std::vector<Datum> datums_;   // the columns of all the frames
  std::vector<Datum*> frames_;  // the first column at each level, from own_level_ on
  std::size_t level_;           // the level of the block that is running
  std::vector<std::uint64_t> path_;
  std::vector<const PlanNode*> inner_maps_;
  std::vector<std::unique_ptr<LoopResults>> inner_results_;  // one for each of inner_maps_, in a C++ loop
  const PlanNode* map_left_as_datums_ = nullptr;
  std::vector<std::size_t> level_slots_;  // the most slots of any frame at each level

  std::vector<Column> arguments_;
  std::vector<Datum> argument_rooms_;
  Datum result_room_;
  std::vector<Datum> marks_;
  TileMemory memory_;
  TileTally tally_;
  std::uint64_t first_index_ = 0;
  std::size_t end_row_ = 0;  // the rows from here on no longer matter
  bool has_marks_ = false;

  const Atomic<bool>* interrupt_ = nullptr;
  std::vector<std::uint32_t> turns_;  // the nodes of the body, in the order in which a tile runs them
  std::optional<Interruption> interruption_;
  std::span<const std::uint32_t> turns_taken_;  // the nodes that the row in complete() has been through already
};

}  // namespace cellflow::detail
