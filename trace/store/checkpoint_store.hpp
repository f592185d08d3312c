#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace cellflow::detail {

// The numbers are stored. docs/database.md says what each kind of row holds.
enum class RowKind : std::uint8_t {
  plan = 1,
  run = 2,
  run_status = 3,
  entries = 4,
  session = 5,
  version = 6,
  field = 7,
  batch = 8,
  batch_results = 9,
  batch_calls = 10
};

struct Key {
  // No aggregate: in Row{{kind, name}, later()}, g++ 12 would destroy the name twice if later() threw.
  Key(RowKind row_kind, std::string row_name = {}, std::string row_part = {}, std::int64_t row_number = 0) noexcept
      : kind(row_kind), name(std::move(row_name)), part(std::move(row_part)), number(row_number) {}

  auto operator<=>(const Key&) const = default;

  RowKind kind;
  std::string name;
  std::string part;
  std::int64_t number;
};

// [from, to)
struct KeyRange {
  static KeyRange numbers(RowKind kind, const std::string& name, const std::string& part, std::uint64_t from,
                          std::uint64_t to);
  static KeyRange named(RowKind kind, const std::string& name);
  static KeyRange names_from(RowKind kind, const std::string& name);

  Key from;
  Key to;
};

struct Row {
  Key key;
  std::string data;
};

// A Row is put, and a KeyRange is erased.
using Changes = std::vector<std::variant<Row, KeyRange>>;

// The reading side of a CheckpointStore.
class CheckpointReader {
 public:
  enum class Order : std::uint8_t { ascending, descending };

  CheckpointReader() = default;
  CheckpointReader(const CheckpointReader&) = delete;
  CheckpointReader& operator=(const CheckpointReader&) = delete;
  virtual ~CheckpointReader() = default;

  // What is committed.
  virtual std::vector<Row> read(const KeyRange& range, std::size_t limit, Order order) const = 0;

  std::optional<std::string> find(const Key& key) const;
};

// Where checkpoints and sessions are kept: an ordered map whose writes commit in order, perhaps later. All that knows
// what the rows mean is above this, and so is the same in memory and in SQLite.
//
// Threads: any number. Once the store has failed, every write throws TraceError.
class CheckpointStore : public CheckpointReader {
 public:
  // The end of one log, such as a run's. Only the store touches it, once it is in use.
  struct Tail {
    std::string name{};
    std::uint64_t next_sequence = 1;
    RowKind kind = RowKind::entries;
    std::uint64_t block = 0;  // where the store left off
    std::uint64_t round = 0;
  };

  // All of them commit, or none.
  virtual void write(Changes changes) = 0;

  // Gives the entry the log's next sequence number and its place, in one step, so no commit can leave a gap. Entries
  // share rows, each numbered by its first. It waits, rather than drops, if too much is uncommitted.
  virtual void append(Tail& tail, std::string_view entry) = 0;

  // Calls `then` once everything so far is committed or the store has failed. If that is so already, it returns false
  // instead. `then` must be quick, and must not throw.
  virtual bool when_settled(std::function<void()> then) = 0;
  virtual void throw_if_failed() const = 0;

  // All that the store holds, a database's trace included.
  virtual std::uint64_t bytes() const = 0;

  // Deletes the traces of runs that ended before `cutoff_ns`, gives free space back, and returns when the oldest
  // trace that is left ended.
  virtual std::optional<std::int64_t> prune_traces(std::int64_t cutoff_ns) = 0;

  // Blocks. It needs no memory, so a write that is queued is never left to commit behind its caller's back. Throws
  // if the store has failed.
  virtual void wait_until_committed() = 0;

  // Writes, and returns after the commit.
  void commit(Changes changes);

 protected:
  static constexpr std::size_t block_bytes = std::size_t{64} * 1024;
};

std::unique_ptr<CheckpointStore> make_memory_store();

}  // namespace cellflow::detail
