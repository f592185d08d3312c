#include "runtime/nodes/chunk_work.hpp"

#include <algorithm>
#include <utility>

namespace cellflow::detail {
namespace {

constexpr std::size_t most_chunk_bytes = std::size_t{32} << 20U;
constexpr std::size_t most_result_bytes = std::size_t{32} << 20U;

// Chores are sized to take about this long. Items that run by themselves can turn slow at any time, and then hold up
// the rest of their chore, so those chores are shorter.
constexpr Ticks tile_chore_target = 2000 * ticks_per_microsecond;
constexpr Ticks singles_chore_target = 100 * ticks_per_microsecond;
constexpr std::size_t chore_growth = 8;
constexpr std::size_t largest_chore = std::size_t{1} << 20U;

}  // namespace

void ChunkWork::add_chunk(std::unique_ptr<ItemChunk> items) {
  arrived_.push_back(std::make_shared<Chunk>(Chunk{.items = std::move(items)}));
}

// When the results fill their bound, only the range that the writer needs next may start.
bool ChunkWork::may_start(const Line& line) const noexcept {
  if (line.ranges.empty()) return false;
  return result_bytes_ < most_result_bytes || (line.ranges.begin()->first == next_to_write_ && !is_writing_);
}

std::shared_ptr<ChunkWork::Chunk> ChunkWork::first_unsplit() const noexcept {
  const auto found =
      std::ranges::find_if(arrived_, [](const auto& chunk) { return chunk->state == Chunk::State::read; });
  return found != arrived_.end() ? *found : nullptr;
}

std::optional<ChunkWork::Kind> ChunkWork::next_kind() const noexcept {
  if (may_start(singles_) && singles_running_ < limits_.most_singles &&
      singles_.ranges.begin()->first - next_to_write_ < limits_.singles_ahead)
    return Kind::singles;
  if (may_start(tiles_)) return Kind::tiles;
  if (!singles_.ranges.empty() || !tiles_.ranges.empty() || arrived_.empty()) return std::nullopt;
  if (chunk_bytes_ >= most_chunk_bytes || result_bytes_ >= most_result_bytes) return std::nullopt;
  if (arrived_.front()->state == Chunk::State::split) return Kind::admit;
  return first_unsplit() ? std::optional(Kind::split) : std::nullopt;
}

ChunkWork::Range ChunkWork::take_range(Line& line) {
  auto entry = line.ranges.extract(line.ranges.begin());
  Range& rest = entry.mapped();
  Range taken{.chunk = rest.chunk, .begin = rest.begin, .end = std::min(rest.end, rest.begin + line.chore_size)};
  if (taken.end == rest.end) return taken;
  rest.begin = taken.end;
  entry.key() = rest.position();
  line.ranges.insert(std::move(entry));
  return taken;
}

void ChunkWork::take_back_loans() {
  for (const std::shared_ptr<Loan>& loan : std::exchange(loans_, {})) {
    const Range rest{.chunk = loan->range.chunk, .begin = loan->claim_rest(), .end = loan->range.end};
    if (rest.size() != 0) singles_.ranges.emplace(rest.position(), rest);
  }
}

// The caller has a thread. So if as many chores are under way as there are threads, one of them is waiting.
std::optional<ChunkWork::Chore> ChunkWork::take_chore() {
  const bool has_waiting_item = limits_.items_wait && singles_running_ >= limits_.threads;
  if (has_waiting_item) singles_.chore_size = 1;
  if (!loans_.empty() && (has_waiting_item || !next_kind())) take_back_loans();
  const std::optional<Kind> kind = next_kind();
  if (!kind) return std::nullopt;
  Chore chore{.kind = *kind};
  if (kind == Kind::split || kind == Kind::admit) {
    chore.range.chunk = kind == Kind::split ? first_unsplit() : arrived_.front();
    chore.range.chunk->state = kind == Kind::split ? Chunk::State::splitting : Chunk::State::admitting;
    return chore;
  }
  if (kind == Kind::singles) ++singles_running_;
  chore.range = take_range(line_of(*kind));
  if (kind == Kind::singles && limits_.items_wait && chore.range.size() > 1)
    chore.loan = loans_.emplace_back(std::make_shared<Loan>(chore.range));
  return chore;
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): it belongs with the other steps of a chore
void ChunkWork::finish_split(const Chore& chore, Value failure) noexcept {
  chore.range.chunk->state = Chunk::State::split;
  chore.range.chunk->failure = std::move(failure);
}

void ChunkWork::finish_admit(const Chore& chore, std::unique_ptr<ItemChunk> rest) {
  Chunk& chunk = *chore.range.chunk;
  arrived_.pop_front();
  if (rest) arrived_.push_front(std::make_shared<Chunk>(Chunk{.items = std::move(rest), .state = Chunk::State::split}));
  chunk.position = admitted_;
  chunk.unfinished = chunk.items->size();
  if (chunk.unfinished == 0) return;
  chunk.bytes = chunk.items->bytes();
  chunk_bytes_ += chunk.bytes;
  admitted_ += chunk.unfinished;
  Line& line = limits_.uses_tiles ? tiles_ : singles_;
  line.ranges.emplace(chunk.position, Range{.chunk = chore.range.chunk, .begin = 0, .end = chunk.unfinished});
}

void ChunkWork::finish_items(const Chore& chore, std::vector<Part>& parts, Ticks spent) {
  Chunk& chunk = *chore.range.chunk;
  if (chore.kind == Kind::singles) --singles_running_;
  if (chore.loan) std::erase(loans_, chore.loan);
  std::size_t handled = 0;
  for (Part& part : parts) {
    const Range range{.chunk = chore.range.chunk, .begin = part.begin, .end = part.end};
    if (part.results || part.left_for != chore.kind) handled += range.size();
    if (!part.results) {
      line_of(part.left_for).ranges.emplace(range.position(), range);
      continue;
    }
    result_bytes_ += part.results->bytes();
    results_.emplace(range.position(), Results{.items = range.size(), .block = std::move(part.results)});
    chunk.unfinished -= range.size();
    if (chunk.unfinished == 0) chunk_bytes_ -= chunk.bytes;
  }
  // A longer chore could go further ahead than it may.
  if (handled == 0 || (chore.kind == Kind::singles && limits_.singles_ahead != UINT64_MAX)) return;
  Line& line = line_of(chore.kind);
  const Ticks target = chore.kind == Kind::tiles ? tile_chore_target : singles_chore_target;
  const std::size_t fitting = target * handled / std::max<Ticks>(spent, 1);
  line.chore_size = std::clamp<std::size_t>(fitting, 1, std::min(largest_chore, line.chore_size * chore_growth));
}

std::unique_ptr<ResultBlock> ChunkWork::take_block() noexcept {
  auto entry = results_.extract(results_.begin());
  next_to_write_ += entry.mapped().items;
  is_writing_ = true;
  return std::move(entry.mapped().block);
}

void ChunkWork::note_written(std::size_t block_bytes) noexcept {
  result_bytes_ -= block_bytes;
  is_writing_ = false;
}

}  // namespace cellflow::detail
