#include "runtime/nodes/tile_run.hpp"

#include <algorithm>
#include <cellflow/failure.hpp>
#include <new>
#include <numeric>
#include <utility>

#include "runtime/graph/tiling.hpp"
#include "runtime/nodes/failures.hpp"

namespace cellflow::detail {
namespace {

// A pure tile is given up when its memory and its work add up to this, which takes a few milliseconds at most.
constexpr std::size_t pure_tile_budget = std::size_t{4} << 20U;

// An inner loop of C++ functions cannot be shared with other threads, so a tile has at most this many of its items.
constexpr std::size_t most_inner_items = 1024;

const Atomic<bool> never_set{false};

}  // namespace

TileRun::TileRun(const ActiveRun& run, const PlanNode& loop, const FrameView& outer)
    : run_(run),
      plan_(run.plan),
      loop_(loop),
      body_(plan_.blocks[loop.compound->blocks[0]]),
      outer_(outer),
      pure_(loop.compound->tile_form == TileForm::pure),
      capacity_(plan_.tile_rows),
      own_level_(outer.level + 1),
      level_(own_level_),
      level_slots_{slots_in(*loop.compound)},
      marks_(capacity_),
      memory_(pure_ ? pure_tile_budget : SIZE_MAX) {
  prepare(body_);
  datums_.resize(std::accumulate(level_slots_.begin(), level_slots_.end(), std::size_t{0}) * capacity_);
  Datum* next = datums_.data();
  for (const std::size_t slots : level_slots_) {
    frames_.push_back(next);
    next += slots * capacity_;
  }
  path_.resize(outer.path.size() + frames_.size());
  argument_rooms_.resize(arguments_.size());
}

// Finds out how much room the block needs. Loops at the same level never overlap, so they share their columns.
void TileRun::prepare(const Block& block) {
  for (const Step& step : block.steps) {
    const PlanNode& node = plan_.nodes[step.node];
    turns_.push_back(step.node);
    arguments_.resize(std::max(arguments_.size(), node.arguments.size()));
    if (!node.compound || !node.runs_in_tile) continue;
    const bool is_loop = node.kind >= NodeKind::map;
    if (is_loop) {
      ++level_;
      level_slots_.resize(std::max(level_slots_.size(), level_ - own_level_ + 1));
      std::size_t& slots = level_slots_[level_ - own_level_];
      slots = std::max<std::size_t>(slots, slots_in(*node.compound));
    }
    if (is_loop && !pure_) {
      inner_maps_.push_back(&node);
      inner_results_.push_back(std::make_unique<LoopResults>(*node.compound));
    }
    for (const std::uint32_t inner : node.compound->blocks) prepare(plan_.blocks[inner]);
    if (is_loop) --level_;
  }
}

Column TileRun::column(const Operand& operand, Datum& room) noexcept {
  if (operand.level >= own_level_) return Column(cells(operand.level, operand.slot));
  const Value& value = operand.in(outer_.levels);
  room = pure_ ? plain_datum(value) : Datum::holding(value);
  return Column::repeating(room);
}

const PlanNode* TileRun::map_that_makes_result() const noexcept {
  if (body_.results.size() != 1 || body_.results[0].level != own_level_) return nullptr;
  const auto found = std::ranges::find_if(body_.steps, [&](const Step& step) {
    return plan_.nodes[step.node].kind == NodeKind::map && step.first_output == body_.results[0].slot;
  });
  return found != body_.steps.end() ? &plan_.nodes[found->node] : nullptr;
}

bool TileRun::leave_result_as_datums() noexcept {
  const PlanNode* const map = map_that_makes_result();
  if (map == nullptr || map->outputs != 1) return false;
  const bool has_successor = std::ranges::any_of(body_.steps, [&](const Step& step) {
    return std::ranges::count(plan_.nodes[step.node].predecessor_slots, map->first_output) != 0;
  });
  if (!has_successor) map_left_as_datums_ = map;
  return !has_successor;
}

std::size_t TileRun::next_marked_row(std::size_t row, std::size_t end) const noexcept {
  if (!has_marks_) return end;
  while (row != end && !marks_[row].is_mark()) ++row;
  return row;
}

std::size_t TileRun::rows_that_fit(std::size_t rows) noexcept {
  for (const PlanNode* inner : inner_maps_) {
    const ListSource& source = inner->compound->lists[0];
    Datum room;
    const Column lists = column(source.list, room);
    std::size_t items = 0;
    for (std::size_t row = 0; row < rows; ++row) {
      const std::size_t size = source.reader->tile.size(lists[row].object());
      items += size;
      if (size > longest_loop_in_tile || items > most_inner_items) rows = row;
    }
  }
  return rows;
}

bool TileRun::run(std::size_t rows, std::uint64_t first_index, const Atomic<bool>* interrupt) noexcept {
  first_index_ = first_index;
  end_row_ = rows;
  has_marks_ = false;
  interrupt_ = interrupt;
  turns_taken_ = {};
  return run_body();
}

void TileRun::complete(const TileRun& interrupted, std::uint64_t index) noexcept {
  const std::size_t row = index - interrupted.first_index_;
  for (std::size_t slot = 0; slot < level_slots_[0]; ++slot)
    *cells(own_level_, slot) = interrupted.datums_[(slot * capacity_) + row];
  const Interruption next = interrupted.interruption_.value_or(Interruption());
  const auto next_turn = std::ranges::find(turns_, next.node);
  turns_taken_ = {turns_.begin(), row < next.row ? next_turn + 1 : next_turn};
  first_index_ = index;
  end_row_ = 1;
  has_marks_ = interrupted.has_marks_;
  interrupt_ = nullptr;
  run_body();
}

bool TileRun::run_body() noexcept {
  level_ = own_level_;
  interruption_.reset();
  tally_.clear();
  try {
    for (const Step& step : body_.steps) run_step(step, first_rows(end_row_));
  } catch (...) {  // Only a pure body throws.
    return false;
  }
  if (interruption_) return false;
  if (has_marks_) {
    for (std::size_t row = 0; row < end_row_; ++row) marks_[row] = first_mark(body_, row);
  }
  return true;
}

Rows TileRun::still_wanted(Rows rows) const noexcept {
  while (!rows.empty() && rows.back() >= end_row_) rows = rows.first(rows.size() - 1);
  return rows;
}

void TileRun::run_block(const Block& block, RowSet& rows, Datum* marks) {
  for (const Step& step : block.steps) run_step(step, rows);
  if (interruption_) rows.clear();
  if (!has_marks_) return;
  rows.select(still_wanted(rows), [&](std::size_t row) {
    const Datum mark = first_mark(block, row);
    if (mark.is_mark()) marks[row] = mark;
    return !mark.is_mark();
  });
}

// Returns null if no node of the block has a mark.
Datum TileRun::first_mark(const Block& block, std::size_t row) noexcept {
  Datum first;
  FirstFailure failures;
  for (const Step& step : block.steps) {
    const Datum& output = cells(level_, step.first_output)[row];
    if (output.kind == Datum::Kind::unknown) return output;
    if (output.kind == Datum::Kind::failed && failures.comes_first(output.value(), step.node)) first = output;
  }
  return first;
}

void TileRun::run_step(const Step& step, Rows rows) {
  const PlanNode& node = plan_.nodes[step.node];
  if (interruption_) return;
  // A branch is gone through again, since only that finds the arm in which the row was left.
  if (!is_branch(node) && std::ranges::find(turns_taken_, step.node) != turns_taken_.end()) return;
  RowSet ready;
  if (has_marks_) {
    Datum* const outputs = outputs_of(node);
    ready.select(still_wanted(rows), [&](std::size_t row) {
      const auto has_mark = [&](std::uint32_t slot) { return cells(level_, slot)[row].is_mark(); };
      const bool is_skipped = std::ranges::any_of(node.predecessor_slots, has_mark);
      if (is_skipped) outputs[row] = {.kind = Datum::Kind::skipped};
      return !is_skipped;
    });
    rows = ready;
  }
  if (rows.empty()) return;
  const bool is_tallied = run_.spans != nullptr && !node.helper;
  const QuickClock::Time start = is_tallied ? QuickClock::now() : QuickClock::Time();
  if (!node.runs_in_tile) {
    for (const TileRow row : rows) mark_unknown(node, row);
  } else if (node.kind == NodeKind::function) {
    run_function(step, rows);
  } else if (is_branch(node)) {
    run_branch(node, rows);
  } else {
    run_loop(step.node, rows);
  }
  if (is_tallied) tally_.note(step.node, rows, start, memory_);
}

void TileRun::run_function(const Step& step, Rows rows) {
  const PlanNode& node = plan_.nodes[step.node];
  for (std::size_t i = 0; i < node.arguments.size(); ++i) arguments_[i] = column(node.arguments[i], argument_rooms_[i]);
  TileCall call{.arguments = arguments_.data(),
                .outputs = outputs_of(node),
                .output_stride = capacity_,
                .rows = rows,
                .memory = &memory_,
                .stop = &outer_.stop->flag(),
                // An inner loop is not interrupted, since complete() could not find its way back into it.
                .interrupt = interrupt_ != nullptr && level_ == own_level_ ? interrupt_ : &never_set};
  if (pure_) {
    call_pure(node, call);
  } else {
    call_once(step.node, call);
  }
}

void TileRun::call_pure(const PlanNode& node, TileCall& call) {
  if (call.is_stopped()) throw TileOverBudget();
  node.function->call_tile(call);
  bool any_unknown = false;
  for_each_row(call.rows, [&](std::size_t row) { any_unknown |= call.outputs[row].is_mark(); });
  has_marks_ = has_marks_ || any_unknown;
}

// Calls the function again for the rows after each one that has failed.
void TileRun::call_once(std::uint32_t node, TileCall& call) noexcept {
  while (!call.rows.empty()) {
    try {
      plan_.nodes[node].function->call_tile(call);
      if (call.done == call.rows.size()) return;
      if (!call.is_stopped()) {
        interruption_ = {.node = node, .row = call.rows[call.done]};
        return;
      }
      mark_failed(node, call.rows[call.done], /*cancelled=*/true);
    } catch (...) {
      mark_failed(node, call.rows[call.done], /*cancelled=*/false);
    }
    call.rows = still_wanted(call.rows.subspan(call.done + 1));
  }
}

// Conditions and arms alternate, and a last block with no partner is the arm that needs no condition.
void TileRun::run_branch(const PlanNode& node, Rows rows) {
  const std::vector<std::uint32_t>& blocks = node.compound->blocks;
  RowSet undecided(rows);
  std::size_t at = 0;
  for (; at + 1 < blocks.size() && !undecided.empty(); at += 2) {
    const Block& test = plan_.blocks[blocks[at]];
    run_block(test, undecided, outputs_of(node));
    Datum room;
    const Column holds = column(test.results[0], room);
    RowSet taken;
    taken.select(undecided, [&](std::size_t row) { return holds[row].boolean(); });
    undecided.select(undecided, [&](std::size_t row) { return !holds[row].boolean(); });
    const Block& arm = plan_.blocks[blocks[at + 1]];
    run_block(arm, taken, outputs_of(node));
    copy_results(arm, node, taken);
  }
  if (undecided.empty()) return;
  if (at == blocks.size()) {
    for (const TileRow row : Rows(undecided)) outputs_of(node)[row] = Datum();
    return;
  }
  run_block(plan_.blocks[blocks[at]], undecided, outputs_of(node));
  copy_results(plan_.blocks[blocks[at]], node, undecided);
}

void TileRun::copy_results(const Block& block, const PlanNode& node, Rows rows) noexcept {
  for (std::size_t i = 0; i < node.outputs; ++i) {
    Datum room;
    const Column results = i < block.results.size() ? column(block.results[i], room) : Column::repeating(room);
    Datum* const outputs = cells(level_, node.first_output + i);
    for (const TileRow row : rows) outputs[row] = results[row];
  }
}

void TileRun::mark_unknown(const PlanNode& node, std::size_t row) noexcept {
  outputs_of(node)[row] = Datum::unknown();
  has_marks_ = true;
}

// Unless `cancelled` is set, the failure is made from the exception that is being handled.
void TileRun::mark_failed(std::uint32_t node, std::size_t row, bool cancelled) noexcept {
  std::ranges::copy(outer_.path, path_.begin());
  path_[outer_.path.size()] = first_index_ + row;
  const FrameView view{.path = std::span(path_).first(position_in_path(level_) + 1), .stop = outer_.stop};
  Value failure = cancelled ? cancellation(plan_, node, view) : current_failure(plan_, node, view);
  // A cancel ends the loop even if the loop collects failures.
  if (!loop_.compound->collects || read<Failure>(failure).kind() != Failure::Kind::failed)
    end_row_ = std::min(end_row_, row + 1);
  const Value* kept = nullptr;
  try {
    kept = &memory_.keep(std::move(failure));
  } catch (const std::bad_alloc&) {
    kept = &plan_.out_of_memory;
  }
  outputs_of(plan_.nodes[node])[row] = Datum::pointing_at(Datum::Kind::failed, kept);
  has_marks_ = true;
}

}  // namespace cellflow::detail
