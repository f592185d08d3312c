#include "trace/store/sqlite_rows.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <string>
#include <variant>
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

bool changes_entries(const Changes::value_type& change) {
  if (const Row* row = std::get_if<Row>(&change)) return row->key.kind == RowKind::entries;
  const auto& range = std::get<KeyRange>(change);
  return range.from.kind <= RowKind::entries && range.to > Key(RowKind::entries);
}

}  // namespace

SqliteRows::SqliteRows(Connection& connection)
    : connection_(connection),
      ascending_(connection, range_query(upwards).c_str()),
      descending_(connection, range_query(downwards).c_str()),
      below_(connection, neighbour_query(before_key, downwards).c_str()),
      above_(connection, neighbour_query(from_key_on, upwards).c_str()),
      any_row_(connection, "SELECT 1 FROM sqlite_master") {}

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
  return range.from.kind == RowKind::entries ? read_entries(range, limit, order) : read_stored(range, limit, order);
}

std::vector<Row> SqliteRows::read_entries(const KeyRange& range, ReadLimit limit, Order order) const {
  // While one query is open, all others on its connection see the same commit.
  const OpenQuery snapshot(&any_row_.with());
  snapshot->next_row();
  std::vector<Row> rows = read_stored(range, limit, order);
  std::vector<Row> shared = blocks_in_shared_rows(read_stored(all_shared_rows(), SIZE_MAX, Order::ascending), range);
  if (shared.empty()) return rows;
  std::ranges::move(shared, std::back_inserter(rows));
  std::ranges::sort(rows, {}, &Row::key);
  if (order == Order::descending) std::ranges::reverse(rows);
  auto end = rows.begin();
  for (; end != rows.end() && !limit.is_reached(); ++end) limit.count(*end);
  rows.erase(end, rows.end());
  return rows;
}

std::vector<Row> SqliteRows::read_stored(const KeyRange& range, ReadLimit limit, Order order) const {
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
    : rows_(connection),
      put_(connection,
           "INSERT INTO stored_checkpoints VALUES (?, ?, ?, ?, ?, ?, ?)"
           " ON CONFLICT DO UPDATE SET checksum = excluded.checksum, data = excluded.data"),
      erase_(connection, ("DELETE" + over_range()).c_str()) {}

// A run's shared entries are always its newest. So they are moved before any other change is made to entries.
void SqliteRowWriter::apply(const Changes& changes, std::size_t appended_blocks, std::size_t waiters) {
  constexpr std::size_t fewest_waiters = 4;
  constexpr std::size_t largest_mean_block = 1024;
  std::size_t changes_of_entries = 0;
  std::size_t bytes = 0;
  for (const auto& change : changes) {
    if (!changes_entries(change)) continue;
    ++changes_of_entries;
    if (const Row* block = std::get_if<Row>(&change)) bytes += block->data.size();
  }
  const bool shares = changes_of_entries == appended_blocks && (waiters >= fewest_waiters || next_shared_row_ > 1) &&
                      bytes <= std::min(appended_blocks * largest_mean_block, most_shared_bytes / 4);
  if (changes_of_entries != 0 && (!shares || shared_bytes_ >= most_shared_bytes)) move_shared_entries();

  Row shared{{RowKind::shared_entries, "", "", next_shared_row_}, ""};
  for (const auto& change : changes) {
    const Row* const row = std::get_if<Row>(&change);
    if (row == nullptr) {
      erase(std::get<KeyRange>(change));
    } else if (shares && row->key.kind == RowKind::entries) {
      add_to_shared_row(shared.data, *row);
    } else {
      put(*row);
    }
  }
  if (shared.data.empty()) return;
  put(shared);
  constexpr std::size_t cost_of_a_row = 512;  // to a reader, as a number of bytes
  shared_bytes_ += shared.data.size() + cost_of_a_row;
  ++next_shared_row_;
}

void SqliteRowWriter::move_shared_entries() {
  if (shared_bytes_ == 0) return;
  const std::vector<Row> shared = rows_.read(all_shared_rows(), SIZE_MAX, CheckpointReader::Order::ascending);
  for (const Row& block : blocks_in_shared_rows(shared, KeyRange::names_from(RowKind::entries, ""))) put(block);
  erase(all_shared_rows());
  shared_bytes_ = 0;
  next_shared_row_ = 1;
}

void SqliteRowWriter::put(const Row& row) {
  const auto& [kind, name, part, number] = row.key;
  const std::int64_t of_key = checksum({static_cast<int>(kind), number}, {name, part});
  put_.run(static_cast<int>(kind), Blob{name}, Blob{part}, number, of_key, checksum({of_key}, {row.data}),
           Blob{row.data});
}

void SqliteRowWriter::erase(const KeyRange& range) { with_range(erase_, range).next_row(); }

}  // namespace cellflow::detail
