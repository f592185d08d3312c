#include "runtime/nodes/chunk_items.hpp"

#include <algorithm>
#include <cellflow/failure.hpp>
#include <utility>

namespace cellflow::detail {
namespace {

using Parts = std::vector<ChunkWork::Part>;

// A chore hands the rest of its range back once it has taken this long, or made this much. Other threads can then share
// the rest, and the bound on waiting results applies to it.
constexpr Ticks longest_tile_chore = 8000 * ticks_per_microsecond;
constexpr Ticks longest_singles_chore = 400 * ticks_per_microsecond;
constexpr std::size_t most_chore_bytes = std::size_t{1} << 20U;

// Returns the block that takes the results of the `count` items from `first` on.
ResultBlock& results_for(Parts& parts, const ItemChunk& items, std::size_t first, std::size_t count) {
  if (parts.empty() || !parts.back().results)
    parts.push_back({.begin = first, .end = first, .results = items.start_results(first)});
  parts.back().end += count;
  return *parts.back().results;
}

void leave_for(ChunkWork::Kind kind, Parts& parts, std::size_t begin, std::size_t end) {
  if (begin == end) return;
  if (!parts.empty() && !parts.back().results && parts.back().left_for == kind) {
    parts.back().end = end;
  } else {
    parts.push_back({.begin = begin, .end = end, .results = nullptr, .left_for = kind});
  }
}

std::size_t bytes_in(std::span<const ChunkWork::Part> parts) noexcept {
  std::size_t bytes = 0;
  for (const ChunkWork::Part& part : parts) bytes += part.results ? part.results->bytes() : 0;
  return bytes;
}

}  // namespace

void ChunkTiles::run(TaskRunner& runner, const ChunkWork::Range& range, Parts& parts) {
  const Ticks start = ticks_now();
  std::size_t next = range.begin;
  do {
    const std::size_t rows = std::min({range.end - next, tile_.capacity(), gauge_.next_rows()});
    if (rows != 0) {
      run_tile(runner, *range.chunk->items, next, rows, parts);
      next += rows;
      continue;
    }
    const std::size_t skipped = std::min(range.end - next, gauge_.rows_to_skip());
    gauge_.note_rows_without_tile(skipped);
    leave_for(ChunkWork::Kind::singles, parts, next, next + skipped);
    next += skipped;
  } while (next != range.end && bytes_in(parts) < most_chore_bytes &&
           ticks_between(start, ticks_now()) < longest_tile_chore);
  leave_for(ChunkWork::Kind::tiles, parts, next, range.end);
}

void ChunkTiles::run_tile(TaskRunner& runner, const ItemChunk& items, std::size_t first, std::size_t rows,
                          Parts& parts) {
  tile_.clear();
  items.point_at(first, tile_.items(0).first(rows));
  if (!tile_.run(rows, items.index(first))) {
    gauge_.note_over_budget(rows);
    leave_for(ChunkWork::Kind::singles, parts, first, first + rows);
    return;
  }
  const Column results = tile_.result(0);
  RowFlags left;
  std::size_t row = 0;
  while (row != rows) {
    const std::size_t marked = tile_.next_marked_row(row, rows);
    if (marked != row)
      results_for(parts, items, first + row, marked - row).add_from_tile(results.from(row), marked - row);
    if (marked != rows) left.set(marked);
    row = std::min(rows, marked + 1);
    leave_for(ChunkWork::Kind::singles, parts, first + marked, first + row);
  }
  gauge_.note_tile(rows, rows - left.count());
  tile_.add_to_trace(runner, left);
}

ChunkSingles::ChunkSingles(const CompoundTask& stream, const Cutoff& cutoff)
    : stream_(stream),
      iteration_(stream.run(), stream.compound(), stream.outer_view(), &cutoff),
      body_(stream.run(), stream.block(0), iteration_.view()) {}

void ChunkSingles::begin(const ChunkWork::Chore& chore) noexcept {
  range_ = &chore.range;
  loan_ = chore.loan.get();
  next_ = range_->begin;
  start_ = ticks_now();
}

Task* ChunkSingles::proceed(TaskRunner& runner, Task& parent, Parts& parts) {
  const ItemChunk& items = *range_->chunk->items;
  do {
    if (!is_in_body_) {
      iteration_.enter_with(items.index(next_), items.value(next_));
      is_in_body_ = true;
      if (Task* inner = body_.start(runner, parent, stream_.span_id())) return inner;
    }
    is_in_body_ = false;
    collect(parts);
  } while (next_ != range_->end && cancellation_.is_null() && bytes_in(parts) < most_chore_bytes &&
           ticks_between(start_, ticks_now()) < longest_singles_chore && (loan_ == nullptr || loan_->claim_next()));
  leave_for(ChunkWork::Kind::singles, parts, loan_ != nullptr ? loan_->claim_rest() : next_, range_->end);
  return nullptr;
}

void ChunkSingles::collect(Parts& parts) {
  const bool failed = body_.failed();
  Value outcome = failed ? body_.first_failure() : body_.result(0);
  if (failed) {
    iteration_.leave_after_failure();
  } else {
    iteration_.leave();
  }
  iteration_.detach();
  if (failed && read<Failure>(outcome).kind() != Failure::Kind::failed) {
    cancellation_ = std::move(outcome);
    return;
  }
  ResultBlock& results = results_for(parts, *range_->chunk->items, next_, 1);
  if (failed) {
    results.add_failure(read<Failure>(outcome));
  } else {
    results.add(plain_datum(outcome));
  }
  ++next_;
}

}  // namespace cellflow::detail
