// Reads and writes the rows of the stored_checkpoints table.
#pragma once

#include <cstddef>
#include <vector>

#include "trace/store/checkpoint_store.hpp"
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
  Key checked_key(const Statement& row) const;
  void check_neighbour(Statement& neighbour, const Key& key) const;

  const Connection& connection_;
  mutable Statement ascending_;
  mutable Statement descending_;
  mutable Statement below_;
  mutable Statement above_;
};

// Changes rows inside the connection's open transaction.
class SqliteRowWriter {
 public:
  explicit SqliteRowWriter(Connection& connection);

  void put(const Row& row);
  void erase(const KeyRange& range);

 private:
  Statement put_;
  Statement erase_;
};

}  // namespace cellflow::detail
