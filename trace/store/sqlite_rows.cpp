#include "trace/store/sqlite_rows.hpp"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "trace/store/checksum.hpp"
#include "trace/store/format.hpp"

namespace cellflow::detail {
namespace {

constexpr const char* select_keys = "SELECT kind, name, part, number, key_checksum";
constexpr const char* from_key_on = "(kind, name, part, number) >= (?, ?, ?, ?)";
constexpr const char* before_key = "(kind, name, part, number) < (?, ?, ?, ?)";
constexpr const char* upwards = " ORDER BY kind, name, part, number";
constexpr const char* downwards = " ORDER BY kind DESC, name DESC, part DESC, number DESC";

std::string over_range() { return std::string(" FROM stored_checkpoints WHERE ") + from_key_on + " AND " + before_key; }

std::string range_query(const char* order) {
  return std::string(select_keys) + ", checksum, data" + over_range() + order;
}

std::string neighbour_query(const char* side, const char* order) {
  return std::string(select_keys) + " FROM stored_checkpoints WHERE " + side + order + " LIMIT 1";
}

Statement& with_range(Statement& statement, const KeyRange& range) {
  const auto& [from, to] = range;
  return statement.with(static_cast<int>(from.kind), Blob{from.name}, Blob{from.part}, from.number,
                        static_cast<int>(to.kind), Blob{to.name}, Blob{to.part}, to.number);
}

// Resets a statement when its OpenQuery is destroyed. A query that stayed open would make the WAL grow without limit.
struct Reset {
  void operator()(Statement* statement) const noexcept { statement->reset(); }
};
using OpenQuery = std::unique_ptr<Statement, Reset>;

}  // namespace

SqliteRows::SqliteRows(Connection& connection)
    : connection_(connection),
      ascending_(connection, range_query(upwards).c_str()),
      descending_(connection, range_query(downwards).c_str()),
      below_(connection, neighbour_query(before_key, downwards).c_str()),
      above_(connection, neighbour_query(from_key_on, upwards).c_str()) {}

Key SqliteRows::checked_key(const Statement& row) const {
  // The types are checked because a column of another type could read as the same value but sort differently.
  const bool typed = row.is_integer(0) && row.is_blob(1) && row.is_blob(2) && row.is_integer(3);
  if (!typed || checksum({row.integer(0), row.integer(3)}, {row.text(1), row.text(2)}) != row.integer(4))
    refuse_damaged(connection_.path());
  return {static_cast<RowKind>(row.integer(0)), std::string(row.text(1)), std::string(row.text(2)), row.integer(3)};
}

// A damaged key could hide its own row, or make a search end next to that row. In both cases the damaged row is a
// neighbour of the range, so read() checks both neighbours.
void SqliteRows::check_neighbour(Statement& neighbour, const Key& key) const {
  const OpenQuery row(&neighbour.with(static_cast<int>(key.kind), Blob{key.name}, Blob{key.part}, key.number));
  if (row->next_row()) checked_key(*row);
}

std::vector<Row> SqliteRows::read(const KeyRange& range, ReadLimit limit, Order order) const {
  const OpenQuery row(&with_range(order == Order::ascending ? ascending_ : descending_, range));
  std::vector<Row> rows;
  while (!limit.is_reached() && row->next_row()) {
    rows.push_back({checked_key(*row), std::string(row->text(6))});
    if (checksum({row->integer(4)}, {rows.back().data}) != row->integer(5)) refuse_damaged(connection_.path());
    limit.count(rows.back());
  }
  check_neighbour(below_, range.from);
  check_neighbour(above_, range.to);
  return rows;
}

SqliteRowWriter::SqliteRowWriter(Connection& connection)
    : put_(connection,
           "INSERT INTO stored_checkpoints VALUES (?, ?, ?, ?, ?, ?, ?)"
           " ON CONFLICT DO UPDATE SET checksum = excluded.checksum, data = excluded.data"),
      erase_(connection, ("DELETE" + over_range()).c_str()) {}

void SqliteRowWriter::put(const Row& row) {
  const auto& [kind, name, part, number] = row.key;
  const std::int64_t of_key = checksum({static_cast<int>(kind), number}, {name, part});
  put_.run(static_cast<int>(kind), Blob{name}, Blob{part}, number, of_key, checksum({of_key}, {row.data}),
           Blob{row.data});
}

void SqliteRowWriter::erase(const KeyRange& range) { with_range(erase_, range).next_row(); }

}  // namespace cellflow::detail
