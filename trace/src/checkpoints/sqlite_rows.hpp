#pragma once

#include "checkpoints/store.hpp"
#include "sqlite.hpp"

namespace cellflow::detail {

// A statement over a KeyRange of stored_checkpoints, and its parameters.
std::string over_range(const char* before, const char* after = "");
Statement& with_range(Statement& statement, const KeyRange& range);

// The rows that a connection sees.
//
// Threads: as its Connection.
class SqliteRows final : public CheckpointReader {
 public:
  explicit SqliteRows(Connection& connection);

  std::vector<Row> read(const KeyRange& range, std::size_t limit, Order order) const override;

 private:
  mutable Statement ascending_;
  mutable Statement descending_;
};

}  // namespace cellflow::detail
