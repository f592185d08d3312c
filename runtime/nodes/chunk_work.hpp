#pragma once

#include <algorithm>
#include <atomic>
#include <cellflow/value.hpp>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "runtime/executor/ticks.hpp"
#include "runtime/graph/chunk_ends.hpp"

namespace cellflow::detail {

// Keeps track of what a stream of chunks has still to do, and says what to do next. It runs nothing itself.
//
// A chunk is split, then admitted, and then its items run in ranges: in tiles if they can, and otherwise each by
// itself. Earlier items go first, and a further chunk is opened only when no range is left. What waits to be written is
// bounded in bytes, so a slow item holds up the others only once their results fill that bound.
//
// Items that can wait often do not, as when their answers are cached. A chore then has several of them too, but all
// after its first only as a Loan, which is taken back as soon as an item waits.
//
// Threads: one at a time.
class ChunkWork {
 public:
  struct Chunk {
    enum class State : std::uint8_t { read, splitting, split, admitting };

    std::unique_ptr<ItemChunk> items;
    State state = State::read;
    Value failure{};             // why it could not be split
    std::uint64_t position = 0;  // how many items of the stream come before it
    std::size_t unfinished = 0;
    std::size_t bytes = 0;
  };

  // The items of one chunk from `begin` up to `end`.
  struct Range {
    std::size_t size() const noexcept { return end - begin; }
    std::uint64_t position() const noexcept { return chunk->position + begin; }

    std::shared_ptr<Chunk> chunk{};
    std::size_t begin = 0;
    std::size_t end = 0;
  };

  enum class Kind : std::uint8_t { split, admit, tiles, singles };

  // The items of a range after its first. Its chore claims them one by one, until it or another claims all the rest.
  //
  // Threads: any number. Relaxed: the count only decides who runs an item, and the items were published before it.
  struct Loan {
    explicit Loan(Range whole) noexcept : range(std::move(whole)), unclaimed(range.begin + 1) {}

    bool claim_next() noexcept {
      return unclaimed.fetch_add(1, std::memory_order_relaxed) < range.end;
    }  // Relaxed: see above.

    // Returns the first of the items that it has claimed, or the end of the range.
    std::size_t claim_rest() noexcept {
      return std::min(unclaimed.exchange(range.end, std::memory_order_relaxed), range.end);  // Relaxed: see above.
    }

    const Range range;
    std::atomic<std::size_t> unclaimed;
  };

  struct Chore {
    Kind kind = Kind::split;
    Range range{};                 // only its chunk is set, unless the chore runs items
    std::shared_ptr<Loan> loan{};  // null if the whole range is the chore's own
  };

  // What a chore has done with a part of its range: made its results, or left it for a chore of the given kind.
  struct Part {
    std::size_t begin;
    std::size_t end;
    std::unique_ptr<ResultBlock> results;
    Kind left_for = Kind::singles;
  };

  struct Limits {
    bool uses_tiles;
    bool items_wait;
    std::size_t threads;
    std::size_t most_singles;     // how many chores of that kind may run at once
    std::uint64_t singles_ahead;  // how far they may be ahead of the next item to write
    std::size_t chunks_ahead;
  };

  explicit ChunkWork(const Limits& limits) noexcept : limits_(limits) {}

  // Reading starts again only when half of the room is free, so that its thread is seldom woken.
  bool has_room_for_chunk() const noexcept { return arrived_.size() < limits_.chunks_ahead; }
  bool should_read() const noexcept { return arrived_.size() <= limits_.chunks_ahead / 2; }
  void add_chunk(std::unique_ptr<ItemChunk> items);

  bool has_chore() const noexcept { return !loans_.empty() || next_kind().has_value(); }
  std::optional<Chore> take_chore();

  void finish_split(const Chore& chore, Value failure) noexcept;
  void finish_admit(const Chore& chore, std::unique_ptr<ItemChunk> rest);
  void finish_items(const Chore& chore, std::vector<Part>& parts, Ticks spent);

  // The chunks that have not been admitted will never run.
  void drop_arrived_chunks() noexcept { arrived_.clear(); }

  // Blocks count as waiting until note_written() is called for them.
  bool can_write() const noexcept { return !results_.empty() && results_.begin()->first == next_to_write_; }
  std::unique_ptr<ResultBlock> take_block() noexcept;
  void note_written(std::size_t block_bytes) noexcept;

  bool is_drained() const noexcept { return arrived_.empty() && next_to_write_ == admitted_; }
  std::uint64_t items_admitted() const noexcept { return admitted_; }

 private:
  struct Results {
    std::size_t items;
    std::unique_ptr<ResultBlock> block;
  };

  // The ranges that wait for one kind of chore, by their position.
  struct Line {
    std::map<std::uint64_t, Range> ranges{};
    std::size_t chore_size = 1;
  };

  std::optional<Kind> next_kind() const noexcept;
  bool may_start(const Line& line) const noexcept;
  std::shared_ptr<Chunk> first_unsplit() const noexcept;
  Line& line_of(Kind kind) noexcept { return kind == Kind::tiles ? tiles_ : singles_; }
  static Range take_range(Line& line);
  void take_back_loans();

  const Limits limits_;
  std::deque<std::shared_ptr<Chunk>> arrived_;  // read, and not yet admitted
  Line tiles_{.chore_size = most_tile_rows};
  Line singles_{};
  std::size_t singles_running_ = 0;
  std::vector<std::shared_ptr<Loan>> loans_;
  std::map<std::uint64_t, Results> results_;
  std::uint64_t admitted_ = 0;
  std::uint64_t next_to_write_ = 0;
  std::size_t chunk_bytes_ = 0;
  std::size_t result_bytes_ = 0;
  bool is_writing_ = false;
};

}  // namespace cellflow::detail
