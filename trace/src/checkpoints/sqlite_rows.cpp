#include "checkpoints/sqlite_rows.hpp"

namespace cellflow::detail {
namespace {

constexpr const char* columns = "SELECT kind, name, part, number, data FROM";

}  // namespace

std::string over_range(const char* before, const char* after) {
  return std::string(before) + " stored_checkpoints WHERE (kind, name, part, number) >= (?, ?, ?, ?)" +
         " AND (kind, name, part, number) < (?, ?, ?, ?)" + after;
}

Statement& with_range(Statement& statement, const KeyRange& range) {
  const auto& [from, to] = range;
  return statement.with(static_cast<int>(from.kind), Blob{from.name}, Blob{from.part}, from.number,
                        static_cast<int>(to.kind), Blob{to.name}, Blob{to.part}, to.number);
}

SqliteRows::SqliteRows(Connection& connection)
    : ascending_(connection, over_range(columns, " ORDER BY kind, name, part, number").c_str()),
      descending_(connection, over_range(columns, " ORDER BY kind DESC, name DESC, part DESC, number DESC").c_str()) {}

std::vector<Row> SqliteRows::read(const KeyRange& range, std::size_t limit, Order order) const {
  Statement& row = with_range(order == Order::ascending ? ascending_ : descending_, range);
  // A query that is left open would make the WAL grow without end.
  const auto reset = [](Statement* statement) { statement->reset(); };
  const std::unique_ptr<Statement, decltype(reset)> open(&row, reset);
  std::vector<Row> rows;
  while (rows.size() < limit && row.step()) {
    rows.push_back(
        {{static_cast<RowKind>(row.integer(0)), std::string(row.text(1)), std::string(row.text(2)), row.integer(3)},
         std::string(row.text(4))});
  }
  return rows;
}

}  // namespace cellflow::detail
