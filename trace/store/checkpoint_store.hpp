#pragma once

#include <algorithm>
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

// These numbers are stored in databases. docs/database.md says what each kind of row holds.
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
  batch_calls = 10,
  batch_gone = 11,
  cached_answer = 12,
  cache_index = 13,
  request = 14,
  timer = 15,
  open_wait = 16,
  outputs = 17,
  session_line = 18,
  open_batch = 19,
  shared_entries = 20
};

struct Key {
  // Key must not be an aggregate: in Row{{kind, name}, later()}, g++ 12 would destroy the name twice if later() threw.
  Key(RowKind row_kind, std::string row_name = {}, std::string row_part = {}, std::int64_t row_number = 0) noexcept
      : kind(row_kind), name(std::move(row_name)), part(std::move(row_part)), number(row_number) {}

  auto operator<=>(const Key&) const = default;

  RowKind kind;
  std::string name;
  std::string part;
  std::int64_t number;
};

// The half-open range of keys [from, to).
struct KeyRange {
  static KeyRange numbers(RowKind kind, const std::string& name, const std::string& part, std::uint64_t from,
                          std::uint64_t to);
  static KeyRange only(const Key& key);
  static KeyRange named(RowKind kind, const std::string& name);
  static KeyRange names_from(RowKind kind, const std::string& name);

  Key from;
  Key to;
};

struct Row {
  Key key;
  std::string data;
};

// A list of changes to a store. A Row is inserted or replaced, and the rows in a KeyRange are erased.
using Changes = std::vector<std::variant<Row, KeyRange>>;

// A read ends once it has so many rows, or so many bytes of their data.
struct ReadLimit {
  ReadLimit(std::size_t most_rows, std::size_t most_bytes = SIZE_MAX) noexcept : rows(most_rows), bytes(most_bytes) {}

  bool is_reached() const noexcept { return rows == 0 || bytes == 0; }

  void count(const Row& row) noexcept {
    --rows;
    bytes -= std::min(bytes, row.data.size());
  }

  std::size_t rows;
  std::size_t bytes;
};

// The reading side of a CheckpointStore.
class CheckpointReader {
 public:
  enum class Order : std::uint8_t { ascending, descending };

  CheckpointReader() = default;
  CheckpointReader(const CheckpointReader&) = delete;
  CheckpointReader& operator=(const CheckpointReader&) = delete;
  virtual ~CheckpointReader() = default;

  // Returns committed rows, as many as the limit allows.
  virtual std::vector<Row> read(const KeyRange& range, ReadLimit limit, Order order) const = 0;

  std::optional<std::string> find(const Key& key) const;

  // Visits rows in order for as long as `visit` returns true. It reads a few at a time, since they can be large.
  void scan(KeyRange range, const std::function<bool(Row& row)>& visit) const;
};

// Stores checkpoints and sessions. It is an ordered map whose writes commit in order, possibly after the call returns.
// The meaning of the rows is known only to the code above this interface, so that code is the same for the memory store
// and for SQLite.
//
// Threads: any number. Once the store has failed, every write throws TraceError.
class CheckpointStore : public CheckpointReader {
 public:
  // The append position of one log, such as a run's. After the first append(), only the store may touch it.
  struct Tail {
    std::string name{};
    std::uint64_t next_sequence = 1;
    RowKind kind = RowKind::entries;
    std::uint64_t block = 0;  // identifies the row that the store last appended to
    std::uint64_t round = 0;  // the SqliteStore round in which that row was pending
  };

  // Queues the changes, which commit together or not at all.
  virtual void write(Changes changes) = 0;

  // Gives the entry the log's next sequence number and queues it, as one atomic action, so no commit can leave a gap.
  // Several entries share a row, which has the number of its first entry. If too much is uncommitted, the call waits
  // rather than dropping the entry.
  virtual void append(Tail& tail, std::string_view entry) = 0;

  // Arranges to call `then` once all earlier writes are committed or the store has failed. If that is already the case,
  // returns false and does not call `then`. `then` must be quick, and must not throw.
  virtual bool when_settled(std::function<void()> then) = 0;
  virtual void throw_if_failed() const = 0;

  // Returns the size of everything in the store, including a database's traces.
  virtual std::uint64_t bytes() const = 0;

  // Deletes the traces of runs that ended before `cutoff_ns`, and releases the free space. Returns the end time of the
  // oldest trace that remains.
  virtual std::optional<std::int64_t> prune_traces(std::int64_t cutoff_ns) = 0;

  // Blocks until all earlier writes are committed. It allocates no memory, so it cannot fail early and leave a queued
  // write to commit without the caller's knowledge. Throws if the store has failed.
  virtual void wait_until_committed() = 0;

  // Writes, and returns after the commit.
  void commit(Changes changes);

  // A row of a log takes no further entry once it has this size.
  static constexpr std::size_t block_bytes = std::size_t{64} * 1024;
};

std::unique_ptr<CheckpointStore> make_memory_store();

}  // namespace cellflow::detail
