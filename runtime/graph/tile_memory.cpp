#include "runtime/graph/tile_memory.hpp"

#include <algorithm>
#include <utility>

#include "state/encoding/short_text.hpp"

namespace cellflow::detail {

namespace {
constexpr std::size_t usual_block_size = std::size_t{32} * 1024;
}  // namespace

void TileMemory::add_block(std::size_t least_size) {
  const std::size_t size = std::max(least_size, usual_block_size);
  spend(size);
  if (blocks_in_use_ == blocks_.size()) blocks_.push_back({.bytes = nullptr, .size = 0});
  Block& block = blocks_[blocks_in_use_];
  if (block.size != size) {
    // NOLINTNEXTLINE(modernize-avoid-c-arrays): see Block
    block = {.bytes = std::make_unique_for_overwrite<char[]>(size), .size = size};
  }
  ++blocks_in_use_;
  next_ = block.bytes.get();
  room_ = size;
}

Datum TileMemory::copy(std::string_view text) {
  char* const start = bytes(text.size());
  put_text_at(start, text);
  return Datum::of_text({start, text.size()});
}

const Value& TileMemory::keep(Value value, std::size_t size) {
  spend(sizeof(Value) + size);
  return kept_.emplace_back(std::move(value));
}

// Blocks of the usual size stay for the next tile.
void TileMemory::clear() noexcept {
  std::erase_if(blocks_, [](const Block& block) { return block.size != usual_block_size; });
  blocks_in_use_ = 0;
  next_ = nullptr;
  room_ = 0;
  kept_.clear();
  budget_left_ = budget_;
}

TileMemory::Scratch::Scratch(TileMemory& memory) : memory_(memory) {
  if (memory.scratch_in_use_ == memory.scratch_.size())
    memory.scratch_.push_back(std::make_unique<std::array<Datum, most_tile_rows>>());
  rows_ = memory.scratch_[memory.scratch_in_use_]->data();
  ++memory.scratch_in_use_;
}

}  // namespace cellflow::detail
