#pragma once

#include <array>
#include <cellflow/detail/tile.hpp>
#include <cellflow/value.hpp>
#include <cstddef>
#include <deque>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace cellflow::detail {

// Thrown when a tile has used up its budget. The tile is then given up, and its rows run by themselves. It is not an
// Error, because it is no failure of any row.
struct TileOverBudget {};

// Owns what the Datums of one tile point to, and frees it all at once. It also counts the tile's memory and work
// against a budget, which bounds the tile's size and keeps it from delaying a cancel.
//
// Threads: one at a time.
class TileMemory {
 public:
  explicit TileMemory(std::size_t budget) noexcept : budget_(budget), budget_left_(budget) {}

  // All the functions up to spend() can throw TileOverBudget.
  char* bytes(std::size_t size) {
    const std::size_t rounded = (size + alignof(Datum) - 1) & ~(alignof(Datum) - 1);
    if (rounded >= room_) [[unlikely]]
      add_block(rounded);
    char* const start = next_;
    next_ += rounded;
    room_ -= rounded;
    return start;
  }

  // The Datums have no values yet.
  std::span<Datum> datums(std::size_t count) { return {reinterpret_cast<Datum*>(bytes(count * sizeof(Datum))), count}; }

  Datum copy(std::string_view text);

  // Returns a reference that is valid until clear(). `size` is the memory that the value holds.
  const Value& keep(Value value, std::size_t size = 0);

  // Moves out the Value that `kept` points to, which must be one that keep() has returned.
  static Value take(const Datum& kept) noexcept {
    return std::move(
        const_cast<Value&>(kept.value()));  // NOLINT(cppcoreguidelines-pro-type-const-cast): it is in kept_
  }

  // Counts work as if it were so many bytes.
  void spend(std::size_t amount) {
    if (amount > budget_left_) throw TileOverBudget();
    budget_left_ -= amount;
  }

  std::size_t budget_left() const noexcept { return budget_left_; }

  // Forgets the tile's contents, and renews the budget.
  void clear() noexcept;

  // A column for the intermediate results of one expression. It must be destroyed before any that was made earlier.
  class Scratch {
   public:
    explicit Scratch(TileMemory& memory);
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;
    ~Scratch() { --memory_.scratch_in_use_; }

    Datum* rows() const noexcept { return rows_; }

   private:
    TileMemory& memory_;
    Datum* rows_;
  };

 private:
  struct Block {
    std::unique_ptr<char[]> bytes;  // NOLINT(modernize-avoid-c-arrays): a vector would fill its bytes with zeros
    std::size_t size;
  };

  void add_block(std::size_t least_size);

  const std::size_t budget_;
  std::size_t budget_left_;
  char* next_ = nullptr;
  std::size_t room_ = 0;
  std::vector<Block> blocks_;
  std::size_t blocks_in_use_ = 0;
  std::deque<Value> kept_;
  std::vector<std::unique_ptr<std::array<Datum, most_tile_rows>>> scratch_;
  std::size_t scratch_in_use_ = 0;
};

}  // namespace cellflow::detail
