// Reads and writes the rows of the stored_checkpoints table.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "trace/store/checkpoint_store.hpp"
#include "trace/store/shared_entries.hpp"
#include "trace/store/sqlite.hpp"

namespace cellflow::detail {

// Reads rows through one connection. A damaged row throws TraceError, and is never returned as data.
//
// Threads: one at a time, as for its Connection.
class SqliteRows final : public CheckpointReader {
 public:
  explicit SqliteRows(Connection& connection);

  std::vector<Row> read(const KeyRange& range, ReadLimit limit, Order order) const override;

 private:
  std::vector<Row> read_stored(const KeyRange& range, ReadLimit limit, Order order) const;
  std::vector<Row> read_entries(const KeyRange& range, ReadLimit limit, Order order) const;
  Key checked_key(const Statement& row) const;
  void check_neighbour(Statement& neighbour, const Key& key) const;

  const Connection& connection_;
  mutable Statement ascending_;
  mutable Statement descending_;
  mutable Statement below_;
  mutable Statement above_;
  mutable Statement any_row_;
};

// Changes rows inside the connection's open transaction.
class SqliteRowWriter {
 public:
  explicit SqliteRowWriter(Connection& connection);

  // `appended_blocks` of the changes are blocks that go on with the log of a run. If many runs wait for the commit,
  // those may go into a shared row.
  void apply(const Changes& changes, std::size_t appended_blocks, std::size_t waiters);

 private:
  void put(const Row& row);
  void erase(const KeyRange& range);
  void move_shared_entries();

  SqliteRows rows_;
  Statement put_;
  Statement erase_;

  // An earlier writer may have left shared rows, so this one starts as if they were full.
  std::size_t shared_bytes_ = most_shared_bytes;
  std::int64_t next_shared_row_ = 1;
};

}  // namespace cellflow::detail
